#pragma once

#include <chrono>
#include <cstdint>

namespace jeheap::detail {

using Time = std::chrono::system_clock::time_point;

inline std::int64_t to_nanoseconds(Time time) {
  return std::chrono::duration_cast<std::chrono::nanoseconds>(time.time_since_epoch()).count();
}

inline Time from_nanoseconds(std::int64_t since_1970) {
  return Time(std::chrono::duration_cast<Time::duration>(std::chrono::nanoseconds(since_1970)));
}

}  // namespace jeheap::detail
