#pragma once

namespace jeheap::detail {

/// A backtrace hook for jemalloc that goes on through generated code, where libgcc's and libunwind's stop.
///
/// There it has to guess, and after a wrong guess those two would read wild addresses. This one checks every read, and
/// takes no lock, so it cannot crash or hang its host, even in a forked child or inside a JIT compiler's exception.
void walk_stack(void** frames, unsigned* count, unsigned most);

}  // namespace jeheap::detail
