#include "analysis/curve.hpp"

#include <algorithm>
#include <cmath>

namespace jeheap::detail {

RampFitter::RampFitter(Readings readings) : readings_(readings), sums_(1) {
  double mean = 0;
  for (const Reading& one : readings) mean += one.value / static_cast<double>(readings.size());
  for (const Reading& one : readings) {
    const double value = one.value - mean;
    const Sums before = sums_.back();
    sums_.push_back({before.time + one.time, before.time_squared + one.time * one.time, before.value + value,
                     before.time_by_value + one.time * value});
    spread_ += value * value;
  }
}

// The values are regressed on x, which is 0 before the ramp, 1 after it, and follows the time between.
Ramp RampFitter::fit(std::size_t from, std::size_t to) const {
  const double start = readings_[from].time;
  const double length = readings_[to].time - start;
  const auto on_ramp = [&](double Sums::* sum) { return sums_[to].*sum - sums_[from].*sum; };
  const auto during = static_cast<double>(to - from);
  const auto after = static_cast<double>(readings_.size() - to);
  const double x = (on_ramp(&Sums::time) - start * during) / length + after;
  const double xx =
      (on_ramp(&Sums::time_squared) - start * (2 * on_ramp(&Sums::time) - start * during)) / (length * length) + after;
  const double xy = (on_ramp(&Sums::time_by_value) - start * on_ramp(&Sums::value)) / length - sums_[to].value;
  const double rise = xy / (xx - x * x / static_cast<double>(readings_.size()));
  return {from, to, rise, std::max(0.0, spread_ - rise * xy)};
}

double slope_of(Readings readings) {
  double middle = 0;
  for (const Reading& one : readings) middle += one.time;
  middle /= static_cast<double>(readings.size());
  double moment = 0;
  double spread = 0;
  for (const Reading& one : readings) {
    moment += (one.time - middle) * (one.value - readings.front().value);
    spread += (one.time - middle) * (one.time - middle);
  }
  return moment / spread;
}

std::vector<Reading> in_slices(Readings readings, std::size_t slices) {
  const double start = readings.front().time;
  const double length = readings.back().time - start;
  const auto slice_of = [&](const Reading& one) {
    return std::round((one.time - start) / length * static_cast<double>(slices));
  };
  std::vector<Reading> means;
  for (std::size_t from = 0, to = 0; from < readings.size(); from = to) {
    Reading sum;
    for (; to < readings.size() && slice_of(readings[to]) == slice_of(readings[from]); ++to) {
      sum = {sum.time + (readings[to].time - start) / length, sum.value + readings[to].value,
             sum.variance + readings[to].variance};
    }
    // The variance does not narrow, since neighbouring dumps may share all of their samples.
    const auto count = static_cast<double>(to - from);
    means.push_back({sum.time / count, sum.value / count, sum.variance / count});
  }
  means.front() = {0, readings.front().value, readings.front().variance};
  means.back() = {1, readings.back().value, readings.back().variance};
  return means;
}

std::vector<Reading> floors_of(Readings readings, std::size_t runs) {
  std::vector<Reading> floors;
  for (std::size_t run = 0; run < runs; ++run) {
    const std::size_t from = run * readings.size() / runs;
    const std::size_t to = (run + 1) * readings.size() / runs;
    floors.push_back(std::ranges::min(readings.subspan(from, to - from), {}, &Reading::value));
  }
  return floors;
}

}  // namespace jeheap::detail
