#pragma once

#include <cstdint>
#include "base/scoped.hpp"

namespace jeheap::detail {

/// The one handler that jeheap installs. It only counts.
void count_signal(int number);

/// Tells whether a signal has come. Any number of watches may share one signal, in any copies of the library, and each
/// sees every arrival. The signal's old action is put back when the last of them goes.
class SignalWatch : Pinned {
 public:
  /// 0 watches nothing. Throws `Error` if the signal cannot be caught, or has a handler of the host's.
  explicit SignalWatch(int number);
  ~SignalWatch();

  /// Whether it came since the last call. One thread may call it at a time.
  [[nodiscard]] bool fires();

  /// Whether the signal has its default action, or is only watched by us.
  static bool is_unclaimed(int number);

 private:
  int number_;
  std::uint32_t arrivals_seen_ = 0;
};

}  // namespace jeheap::detail
