#pragma once

#include <ucontext.h>

#include <array>
#include <span>

#include "base/scoped.hpp"
#include "runtime/stack_memory.hpp"

namespace jeheap::detail {

/// Where a thread waits in the kernel.
struct WaitingPlace {
  std::uint64_t system_call = 0;
  Address stack_pointer = 0;  ///< 0 if it is running.
  Address return_address = 0;
  std::array<Address, 6> arguments = {};
};

/// It does not disturb the thread, and does not allocate.
WaitingPlace waiting_place_of(pid_t thread);

/// What is known of one thread of this process.
struct ThreadView {
  pid_t id;
  Address record;  ///< Its thread pointer, which is in or beside the C library's record of it.
  WaitingPlace waiting = {};
  const ucontext_t* context = nullptr;  ///< Known only while it is stopped.
  bool declined = false;                ///< It would not stop inside `realloc`, where held memory would look lost.
};

/// Whether any thread but the caller is running, or is ready to.
bool is_another_thread_running();

/// Stops the threads other than the caller while it lives, and fills in their views. The caller must not allocate or
/// take any lock meanwhile.
///
/// It sends the signal with which glibc makes all threads change their user, since a program cannot block that one and
/// debuggers let it pass. A call such as `poll` or `usleep`, which a signal would end, is made again, with all of its
/// timeout.
class StoppedThreads : Pinned {
 public:
  explicit StoppedThreads(std::span<ThreadView> threads);
  ~StoppedThreads();

  /// False if one did not stop, or is not among them.
  [[nodiscard]] bool is_whole() const { return is_whole_; }

 private:
  bool is_whole_ = false;
};

}  // namespace jeheap::detail
