#pragma once

#include <vector>
#include "runtime/jemalloc.hpp"
#include "runtime/shared_state.hpp"

// The one function that jeheap gives jemalloc for taking stacks. It walks the stack, and then lets each marker add to
// it. Nobody takes it out again, so its users may come and go in any order.
namespace jeheap::detail {

/// The hook itself. Until somebody asks for our walker, and where that is not built, jemalloc's unwinder takes the
/// stack.
void take_stack(void** frames, unsigned* count, unsigned most);

/// Installs the hook only to note which modules the stacks are in. Returns false if this jemalloc is older than 5.3,
/// and so takes no hook.
bool watch_stacks(const Jemalloc& jemalloc);

/// The same, and turns our walker on, and adds the marker if it is new. The marker must last as long as the process.
bool install_backtrace_hook(const Jemalloc& jemalloc, const StackMarker* marker = nullptr);

/// The same, but it throws `Error` instead of returning false.
void require_backtrace_hook(const Jemalloc& jemalloc, const StackMarker* marker = nullptr);

/// Whether jemalloc's stacks come from our walker.
bool uses_own_walker(const Jemalloc& jemalloc);

/// Whether a marker may have put made-up frames in a dump.
bool has_stack_markers();

/// Takes out what the markers added to a stack.
void unmark(std::vector<std::uint64_t>& stack);

}  // namespace jeheap::detail
