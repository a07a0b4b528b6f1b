#pragma once

#include "runtime/jemalloc.hpp"

namespace jeheap::detail {

using BacktraceHook = void (*)(void** frames, unsigned* count, unsigned most);
using Backtrace = int (*)(void** frames, int most);

/// libunwind's `unw_backtrace`. The library is opened privately, as on a link line it would take over C++ exceptions.
/// Throws `Error`.
Backtrace load_libunwind();

/// For a hook to call: the stack from the hook's caller outwards.
[[gnu::always_inline]] inline unsigned unwind_from_hook(Backtrace backtrace, void** frames, unsigned most) {
  const int count = backtrace(frames, static_cast<int>(most));
  for (int i = 1; i < count; ++i) frames[i - 1] = frames[i];
  return count > 0 ? static_cast<unsigned>(count - 1) : 0;
}

/// Throws `Error` if this jemalloc has no such hook.
void set_backtrace_hook(const Jemalloc& jemalloc, BacktraceHook hook);

}  // namespace jeheap::detail
