#pragma once

#include "runtime/jemalloc.hpp"
#include "runtime/shared_state.hpp"

// The one function that jeheap gives jemalloc for taking stacks. Nobody takes it out again, so its users may come and
// go in any order.
namespace jeheap::detail {

/// The hook itself. Until somebody asks for our walker, and where that is not built, jemalloc's unwinder takes the
/// stack.
void take_stack(void** frames, unsigned* count, unsigned most);

/// Installs the hook only to note which modules the stacks are in. Returns false if this jemalloc is older than 5.3,
/// and so takes no hook.
bool watch_stacks(const Jemalloc& jemalloc);

/// The same, and turns our walker on.
bool install_backtrace_hook(const Jemalloc& jemalloc);

/// The same, but it throws `Error` instead of returning false.
void require_backtrace_hook(const Jemalloc& jemalloc);

/// Whether jemalloc's stacks come from our walker.
bool uses_own_walker(const Jemalloc& jemalloc);

}  // namespace jeheap::detail
