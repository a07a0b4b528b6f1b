#pragma once

#include <pthread.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <optional>

#include "base/threads.hpp"

extern "C" void* __libc_stack_end;  // NOLINT(bugprone-reserved-identifier): glibc's name for the main stack's top

// The stack walker's ways of reading memory without crashing, from the cheapest to the safest.
namespace jeheap::detail {

using Address = std::uintptr_t;
constexpr Address page_size = 4096;

/// For an address that is known to be mapped. A sanitizer would take the walk through other frames for an overflow.
[[gnu::no_sanitize_address]] inline Address read_word(Address address) {
  return *reinterpret_cast<const volatile Address*>(address);
}

/// It asks the kernel to set a signal mask from that address, in a way that does not exist. The kernel copies the mask
/// before it refuses, so the error tells whether the copy worked.
inline bool is_readable(Address address) {
  constexpr int no_such_way = -1;
  return address >= page_size && syscall(SYS_rt_sigprocmask, no_such_way, address, nullptr, sizeof(Address)) != 0 &&
         errno == EINVAL;
}

/// For memory that may not be there, or that another thread may unmap at any moment.
template <typename Value>
std::optional<Value> read_through_kernel(Address address) {
  Value value;
  const iovec to = {&value, sizeof value};
  const iovec from = {reinterpret_cast<void*>(address), sizeof value};
  return process_vm_readv(own_thread_id(), &to, 1, &from, 1, 0) == sizeof value ? std::optional(value) : std::nullopt;
}

/// The part of one thread's own stack that has been seen, which stays mapped while the thread runs. pthread_getattr_np
/// would give the whole stack, but it allocates.
class OwnStack {
 public:
  /// Takes in the pages down to a stack pointer, unless that is on another stack, such as a fiber's.
  void extend_to(Address pointer) {
    constexpr Address largest_stack = 64U << 20U;
    // A thread's control block is at the top of its stack, and a guard page at the bottom ends the search.
    if (high_ == 0)
      low_ = high_ = own_thread_id() == getpid() ? reinterpret_cast<Address>(__libc_stack_end) : pthread_self();
    if (high_ - pointer > largest_stack) return;
    while (low_ > pointer && is_readable((low_ - 1) / page_size * page_size)) low_ = (low_ - 1) / page_size * page_size;
  }

  [[nodiscard]] bool holds(Address word) const { return word >= low_ && word < high_ - sizeof word; }

 private:
  Address low_ = 0;
  Address high_ = 0;
};

}  // namespace jeheap::detail
