// Preloaded into any program, it takes the stack of each allocation with our walker and with libunwind, and counts how
// often they differ.

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>

#include "runtime/stack_walk.hpp"

#ifdef JEHEAP_HAS_STACK_WALK

extern "C" void* __libc_malloc(std::size_t size);  // NOLINT(bugprone-reserved-identifier)

namespace {

int (*libunwind_backtrace)(void**, int) = nullptr;
std::atomic<long> walked = 0;
std::atomic<long> differed = 0;
[[gnu::tls_model("initial-exec")]] thread_local bool busy = false;

// Linked in the usual way, libunwind would take over the program's exceptions.
[[gnu::constructor]] void load_libunwind() {
  libunwind_backtrace =
      reinterpret_cast<int (*)(void**, int)>(dlsym(dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL), "unw_backtrace"));
}

[[gnu::destructor]] void report() { std::fprintf(stderr, "walked %ld differed %ld\n", walked.load(), differed.load()); }

}  // namespace

extern "C" void* malloc(std::size_t size) noexcept {
  if (libunwind_backtrace != nullptr && !busy) {
    busy = true;
    // libunwind's stack has this function too.
    std::array<void*, 128> ours;
    std::array<void*, 129> theirs;
    const unsigned count = jeheap::detail::walk_stack(jeheap::detail::this_frame(), ours);
    const int their_count = libunwind_backtrace(theirs.data(), theirs.size());
#ifdef __aarch64__
    // Some versions give the byte before each return address here. Instructions start at multiples of four.
    for (void*& address : theirs)
      address = reinterpret_cast<void*>((reinterpret_cast<std::uintptr_t>(address) + 1) / 4 * 4);
#endif
    ++walked;
    differed +=
        std::equal(ours.begin(), ours.begin() + count, theirs.begin() + 1, theirs.begin() + their_count) ? 0 : 1;
    busy = false;
  }
  return __libc_malloc(size);
}

#endif
