#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/jemalloc.hpp"

namespace jeheap::detail {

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
      helpers.emplace_back([&] {
        const Unprofiled unprofiled;
        run();
      });
    }
    run();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace jeheap::detail
