#pragma once

#include <functional>
#include <utility>

#include "base/parallel.hpp"
#include "base/scoped.hpp"
#include "runtime/jemalloc.hpp"
#include "runtime/shared_state.hpp"

// The library's boundary. A service that looks at its heap must not find there the memory that the looking took, so
// every exported call that allocates runs with its thread's sampling off. The modules behind lib/api know nothing of
// it.
namespace jeheap::detail {

/// Turns this thread's sampling off while it lives, and keeps what it allocates out of leak checks.
class Unprofiled : Pinned {
 public:
  Unprofiled() : was_active_(jemalloc_.profiling && jemalloc_.exchange("thread.prof.active", false).value_or(false)) {
    if (tracker_ != nullptr) tracker_->count_own_work(1);
  }
  ~Unprofiled() {
    if (tracker_ != nullptr) tracker_->count_own_work(-1);
    if (was_active_) jemalloc_.write("thread.prof.active", true);
  }

 private:
  Jemalloc jemalloc_ = find_jemalloc();
  const ExactTracker* tracker_ = shared_state().tracker;
  bool was_active_;
};

/// Makes the call with sampling off, on this thread and on any that help it.
template <typename Call, typename... Arguments>
auto unprofiled(Call&& call, Arguments&&... arguments) {
  run_helper = [](const std::function<void()>& work) {
    const Unprofiled helper;
    work();
  };
  const Unprofiled caller;
  return std::invoke(std::forward<Call>(call), std::forward<Arguments>(arguments)...);
}

}  // namespace jeheap::detail
