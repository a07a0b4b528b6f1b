#include "runtime/signal_watch.hpp"

#include <array>
#include <atomic>

#include "base/fail.hpp"

namespace jeheap::detail {
namespace {

// Static, so that a handler which is still running has nothing that could be freed under it.
constinit std::array<std::atomic<bool>, NSIG> arrived = {};

std::atomic<bool>& flag(int number) { return arrived[static_cast<std::size_t>(number)]; }

void note_arrival(int number) { flag(number) = true; }

}  // namespace

SignalWatch::SignalWatch(int number) : number_(number) {
  if (number == 0) return;
  const bool valid = number > 0 && number < NSIG && sigaction(number, nullptr, &previous_) == 0;
  if (valid && previous_.sa_handler != SIG_DFL && previous_.sa_handler != SIG_IGN) {
    fail(ErrorCode::invalid_argument, "signal {} already has a handler. Give the monitor another, such as SIGRTMIN.",
         number);
  }
  struct sigaction action = {};
  action.sa_handler = note_arrival;
  action.sa_flags = SA_RESTART | SA_ONSTACK;
  if (valid) flag(number) = false;
  if (!valid || sigaction(number, &action, nullptr) != 0) {
    fail(ErrorCode::invalid_argument, "signal {} cannot be caught. Give the monitor another, such as SIGUSR2.", number);
  }
}

SignalWatch::~SignalWatch() {
  // The host may have put in a handler of its own since.
  struct sigaction current = {};
  if (number_ != 0 && sigaction(number_, nullptr, &current) == 0 && current.sa_handler == note_arrival)
    sigaction(number_, &previous_, nullptr);
}

bool SignalWatch::take() const { return number_ != 0 && flag(number_).exchange(false); }

}  // namespace jeheap::detail
