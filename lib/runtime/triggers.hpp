#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <string_view>

#include <array>
#include "runtime/signal_watch.hpp"

// What makes a monitor or the preload library take a dump. Each trigger has `fires`, which is true once for each dump
// that is due, and which one thread calls at a time.
namespace jeheap::detail {

using Clock = std::chrono::steady_clock;

/// Why a dump was taken.
struct Trigger {
  std::string_view label;  ///< The value of the dump's label `trigger`.
  char kind;               ///< The letter that jemalloc puts in the name of such a dump.
};

inline constexpr Trigger by_timer{"timer", 'i'};
inline constexpr Trigger by_signal{"signal", 'm'};
inline constexpr Trigger by_request{"request", 'm'};
inline constexpr Trigger by_peak{"peak", 'u'};
inline constexpr Trigger by_threshold{"threshold", 'u'};
inline constexpr Trigger by_exit{"exit", 'f'};
/// Those that `jeheap run` uses. They cover every kind.
inline constexpr std::array run_triggers = {by_timer, by_signal, by_peak, by_exit};

/// Fires at a steady pace. Ticks that are missed are dropped, not made up for.
class Timer {
 public:
  /// A period of 0 never fires.
  explicit Timer(std::chrono::milliseconds period)
      : period_(period), next_(period.count() == 0 ? Clock::time_point::max() : Clock::now() + period) {}

  bool fires() {
    const Clock::time_point now = Clock::now();
    if (now < next_) return false;
    next_ += ((now - next_) / period_ + 1) * period_;
    return true;
  }

  [[nodiscard]] Clock::time_point next() const { return next_; }

 private:
  std::chrono::milliseconds period_;
  Clock::time_point next_;
};

/// Fires when the heap passes its last such peak by a step: `least_step` bytes, or that share of the peak if it is
/// more.
class PeakWatch {
 public:
  explicit PeakWatch(std::uint64_t least_step, double share = 0)
      : least_step_(least_step), share_(share), step_(least_step) {}

  void start_from(std::uint64_t bytes) {
    peak_ = bytes;
    step_ = std::max(least_step_, static_cast<std::uint64_t>(share_ * static_cast<double>(bytes)));
  }

  bool fires(std::uint64_t bytes) {
    if (bytes <= peak_ || bytes - peak_ < step_) return false;
    start_from(bytes);
    return true;
  }

  /// From any thread.
  [[nodiscard]] std::uint64_t step() const { return step_; }

 private:
  std::uint64_t least_step_;
  double share_;
  std::uint64_t peak_ = 0;
  std::atomic<std::uint64_t> step_;
};

/// Fires while memory is at a limit, until `disarm`. The limits are a resident size and a `memory_pressure`, and
/// one that is 0 is off. It fires again each time that half of the room which is left has gone.
class Threshold {
 public:
  Threshold(std::uint64_t resident_limit, double share_limit) : resident_(resident_limit), share_(share_limit) {}

  bool fires();
  /// Call it once the dump is written, so that a failure is tried again.
  void disarm();

 private:
  std::uint64_t resident_;
  double share_;
  bool armed_ = true;
  double pressure_ = 0;
  double next_pressure_ = 0;
};

}  // namespace jeheap::detail
