#pragma once

#include <csignal>

namespace jeheap::detail {

/// Handles a signal for as long as it lives, by noting that it came.
class SignalWatch {
 public:
  /// 0 watches nothing. Throws `Error` if the signal cannot be caught, or has a handler.
  explicit SignalWatch(int number);
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch();

  /// Whether it came since the last call.
  [[nodiscard]] bool take() const;

 private:
  int number_;
  struct sigaction previous_ = {};
};

}  // namespace jeheap::detail
