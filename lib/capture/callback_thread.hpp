#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "base/scoped.hpp"

namespace jeheap::detail {

/// Starts a thread of ours, with signals left to the host and sampling off. It returns once jemalloc has set the thread
/// up, since that would crash if the host had used up its address space meanwhile. Throws `Error`.
std::thread start_own_thread(const char* name, std::function<void()> work);

/// Runs the host's callbacks in order, so that a slow one holds up only the others. What they throw is dropped.
class CallbackThread : Pinned {
 public:
  CallbackThread();
  /// Waits for those that have been posted.
  ~CallbackThread();

  void post(std::function<void()> call);
  [[nodiscard]] std::size_t waiting();

  [[nodiscard]] bool is_current() const { return thread_.get_id() == std::this_thread::get_id(); }
  /// For a callback that is destroying its owner. Once it has returned, the thread runs `last` in place of any others.
  /// That may destroy this object.
  void end_with(std::function<void()> last) { last_ = std::move(last); }

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> calls_;
  bool stopping_ = false;
  std::function<void()> last_;
  std::thread thread_;
};

template <typename Action>
void ignoring_exceptions(Action action) noexcept {
  try {
    action();
  } catch (...) {  // NOLINT(bugprone-empty-catch): a thread of ours must never end its host
  }
}

}  // namespace jeheap::detail
