#pragma once

#include <string>
#include <string_view>

#include "runtime/jemalloc.hpp"
#include "runtime/shared_state.hpp"

// The one function that jeheap gives jemalloc for taking stacks. It walks the stack, and then lets each marker add to
// it. Nobody takes it out again, so its users may come and go in any order.
namespace jeheap::detail {

/// The hook itself. Where the walker is not built, it has jemalloc's own unwinder take the stack.
void take_stack(void** frames, unsigned* count, unsigned most);

/// Installs the hook, and adds the marker if it is new. The marker must last as long as the process. Returns false if
/// this jemalloc is older than 5.3, and so takes no hook.
bool install_backtrace_hook(const Jemalloc& jemalloc, const StackMarker* marker = nullptr);

/// The same, but it throws `Error` instead of returning false.
void require_backtrace_hook(const Jemalloc& jemalloc, const StackMarker* marker = nullptr);

/// Whether jemalloc's stacks come from our walker.
bool uses_own_walker(const Jemalloc& jemalloc);

/// Whether a dump may hold made-up frames.
bool has_stack_markers();

/// jemalloc's dump with the true stacks in place of the marked ones.
std::string without_marks(std::string_view dump);

}  // namespace jeheap::detail
