#include "runtime/signal_watch.hpp"

#include <sched.h>
#include <unistd.h>

#include <utility>

#include "base/fail.hpp"
#include "base/scoped.hpp"
#include "runtime/shared_state.hpp"

namespace jeheap::detail {
namespace {

SharedSignal& shared_signal(int number) { return shared_state().signals[static_cast<std::size_t>(number)]; }

/// A lock that names the process which holds it, so that a forked child can take it over from a thread that it lacks.
auto lock_signals() {
  std::atomic<pid_t>& holder = shared_state().changing_signals;
  while (holder.exchange(getpid()) == getpid()) sched_yield();
  return AtScopeExit([&holder] { holder = 0; });
}

struct sigaction action_for(int number) {
  struct sigaction action = {};
  sigaction(number, nullptr, &action);
  return action;
}

}  // namespace

void count_signal(int number) {
  const int host_errno = errno;
  ++own_state.signals[static_cast<std::size_t>(number)].arrivals;
  if (const auto notify = own_state.on_any_signal.load()) notify();
  errno = host_errno;
}

bool SignalWatch::is_unclaimed(int number) {
  const auto handler = action_for(number).sa_handler;
  return handler == SIG_DFL || handler == shared_state().signal_handler;
}

SignalWatch::SignalWatch(int number) : number_(number) {
  if (number == 0) return;
  const auto lock = lock_signals();
  if (!is_unclaimed(number) && action_for(number).sa_handler != SIG_IGN) {
    fail(ErrorCode::invalid_argument, "signal {} already has a handler. Give the monitor another, such as SIGRTMIN.",
         number);
  }
  struct sigaction action = {};
  action.sa_handler = shared_state().signal_handler;
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  struct sigaction previous = {};
  if (number > 0 && number < NSIG) arrivals_seen_ = shared_signal(number).arrivals;
  if (sigaction(number, &action, &previous) != 0)
    fail(ErrorCode::invalid_argument, "signal {} cannot be caught. Give the monitor another, such as SIGUSR2.", number);
  if (previous.sa_handler != action.sa_handler) shared_signal(number).previous = previous;
  ++shared_signal(number).watchers;
}

SignalWatch::~SignalWatch() {
  if (number_ == 0) return;
  const auto lock = lock_signals();
  // The host may have put in a handler of its own since.
  if (--shared_signal(number_).watchers == 0 && action_for(number_).sa_handler == shared_state().signal_handler)
    sigaction(number_, &shared_signal(number_).previous, nullptr);
}

bool SignalWatch::fires() {
  if (number_ == 0) return false;
  const std::uint32_t arrivals = shared_signal(number_).arrivals;
  return std::exchange(arrivals_seen_, arrivals) != arrivals;
}

}  // namespace jeheap::detail
