#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace jeheap::detail {

/// A helper thread does its work through this. The library's boundary sets it, to treat helpers as it does their
/// caller.
inline constinit std::atomic<void (*)(const std::function<void()>&)> run_helper{
    [](const std::function<void()>& work) { work(); }};

/// Calls `work(i)` for each i below `count`, starting them in order, on the caller's thread and `threads - 1` others.
/// The first exception stops new work and is thrown again here.
template <typename Work>
void in_parallel(std::size_t count, unsigned threads, Work work) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  const auto run = [&] {
    try {
      for (std::size_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      next = count;
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (std::size_t i = 1; i < std::min<std::size_t>(threads, count); ++i) {
      try {
        helpers.emplace_back([&] { run_helper.load()(run); });
      } catch (const std::system_error&) {
        break;  // A machine that is short of memory or of threads gets the work done by fewer.
      }
    }
    run();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace jeheap::detail
