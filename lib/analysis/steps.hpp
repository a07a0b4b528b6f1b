#pragma once

#include <span>

#include "analysis/series.hpp"
#include "analysis/trend_verdict.hpp"

namespace jeheap::detail {

/// A process needs this many dumps for a leak to be told from a step and from noise.
constexpr std::size_t enough_dumps = 5;

/// A process may take this many seconds to start, and gain this many bytes in warming up, without that being growth.
constexpr double longest_start_up = 3;
constexpr double largest_warm_up = 0x1p24;

/// The dumps of one process that its trend is judged by, and their places in time.
struct Steps {
  /// `index` is the process's place in the trend. It warns of the dumps that it leaves out.
  Steps(const SeriesProcess& process, std::size_t index, Warnings& warnings);

  /// Each of these takes a value for every dump, and needs two dumps.
  [[nodiscard]] std::vector<Reading> readings(std::span<const Measure> values) const;
  /// `unit` is as in `judge_trend`.
  [[nodiscard]] TrendRow row(std::string_view name, std::span<const Measure> values, double unit) const;

  DumpList dumps;
  std::vector<double> times;  ///< In seconds since 1970; empty unless every dump records its own.
  std::size_t process_index;

 private:
  /// False if the dumps must be taken as evenly spaced.
  [[nodiscard]] bool spans_time() const { return !times.empty() && times.back() > times.front(); }
};

/// What one sample more or less moves these values by.
double sample_weight_in(std::span<const Measure> values);

}  // namespace jeheap::detail
