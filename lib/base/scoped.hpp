#pragma once

#include <pthread.h>

#include <csignal>
#include <initializer_list>
#include <utility>

namespace jeheap::detail {

/// The base of a class that can be neither copied nor moved, as it undoes something at its end or is pointed to.
struct Pinned {
  Pinned() = default;
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
};

/// Runs an action when it is destroyed, however the scope is left.
template <typename Action>
class [[nodiscard]] AtScopeExit : Pinned {
 public:
  explicit AtScopeExit(Action action) : action_(std::move(action)) {}
  ~AtScopeExit() { action_(); }

 private:
  Action action_;
};

/// Blocks signals on this thread while it lives. A thread that is started meanwhile inherits that.
class BlockedSignals : Pinned {
 public:
  /// With no numbers, it blocks all.
  explicit BlockedSignals(std::initializer_list<int> numbers = {}) {
    (numbers.size() == 0 ? sigfillset : sigemptyset)(&blocked_);
    for (const int number : numbers) sigaddset(&blocked_, number);
    pthread_sigmask(SIG_BLOCK, &blocked_, &previous_);
  }
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

  /// Drops one of them that has arrived, which would otherwise be delivered at the end.
  void discard_pending() const {
    const timespec at_once = {};
    sigtimedwait(&blocked_, nullptr, &at_once);
  }

 private:
  sigset_t blocked_ = {};
  sigset_t previous_ = {};
};

}  // namespace jeheap::detail
