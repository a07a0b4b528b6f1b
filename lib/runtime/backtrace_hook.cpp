#include "runtime/backtrace_hook.hpp"

#include <dlfcn.h>

#include <array>

#include "base/fail.hpp"

namespace jeheap::detail {

Backtrace load_libunwind() {
  void* library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
  const auto backtrace = reinterpret_cast<Backtrace>(library != nullptr ? dlsym(library, "unw_backtrace") : nullptr);
  if (backtrace == nullptr)
    fail(ErrorCode::unsupported, "libunwind.so.8 cannot be loaded. Install it; on Debian the package is libunwind8.");
  // Its first walk sets it up, which is better done outside the allocator.
  std::array<void*, 4> frames = {};
  backtrace(frames.data(), frames.size());
  return backtrace;
}

void set_backtrace_hook(const Jemalloc& jemalloc, BacktraceHook hook) {
  if (jemalloc.write("experimental.hooks.prof_backtrace", hook) == 0) return;
  fail(ErrorCode::unsupported, "jemalloc {} has no backtrace hook. Use 5.3 or later.",
       jemalloc.read<const char*>("version").value_or("?"));
}

}  // namespace jeheap::detail
