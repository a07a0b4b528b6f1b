#include "analysis/significance.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "base/transformed.hpp"

namespace jeheap::detail {
namespace {

// Half of the promised 5%, as the tests below are approximations.
constexpr double family_error = 0.025;

double dispersion(const Observation& side) {
  return side.measure.value > 0 ? side.measure.variance / side.measure.value : side.resolution;
}

// The likelihood ratio test for two Poisson counts in different units, with a continuity correction.
double sampled_counts_p(const Observation& lower, const Observation& upper) {
  const double largest = std::max(dispersion(lower), dispersion(upper));
  if (largest <= 0) return 0;
  const double low_unit = std::max(dispersion(lower), largest * 1e-6);
  const double high_unit = std::max(dispersion(upper), largest * 1e-6);
  const double low = lower.measure.value + low_unit / 2;
  const double high = upper.measure.value - high_unit / 2;
  if (low >= high) return 1;
  const double mean = (low * high_unit + high * low_unit) / (low_unit + high_unit);
  const auto deviance = [&](double value, double unit) {
    return (value * std::log1p((value - mean) / mean) - (value - mean)) / unit;
  };
  return std::erfc(std::sqrt(std::max(0.0, deviance(low, low_unit) + deviance(high, high_unit))));
}

bool mostly_certain(const Measure& measure) { return measure.variance <= 0.5 * measure.value * measure.step(); }

// Large objects are nearly always sampled, so their error is a small Poisson count of misses, with a long tail.
double missed_objects_p(const Measure& lower, const Measure& upper) {
  Measure both = lower;
  both += upper;
  if (both.step() <= 0) return 0;
  const double expected = both.variance / (both.step() * both.step());
  const double needed = expected + (upper.value - lower.value) / both.step();
  int sign = 0;
  const double first_term = std::exp(needed * std::log(expected) - expected - lgamma_r(needed + 1, &sign));
  return 2 * first_term / (1 - expected / (needed + 1));
}

// Whatever their sizes, objects of `amount` in all are all missed with this chance.
double all_missed_p(double amount, double resolution) { return resolution > 0 ? std::exp(-amount / resolution) : 0; }

}  // namespace

Evidence compare(const Observation& one, const Observation& other) {
  const Observation& lower = one.measure.value < other.measure.value ? one : other;
  const Observation& upper = &lower == &one ? other : one;
  const double difference = net_value(upper.measure.value, lower.measure.value);
  const double sum = upper.measure.value + lower.measure.value;
  if (std::isnan(one.measure.variance + other.measure.variance + one.resolution + other.resolution)) {
    return {difference == 0 ? 1 : std::numeric_limits<double>::quiet_NaN(), 1};
  }
  double p = difference == 0 ? 1 : sampled_counts_p(lower, upper);
  if (lower.measure.value > 0) {
    p = std::max(p, all_missed_p(difference, lower.resolution));
    if (mostly_certain(lower.measure) || mostly_certain(upper.measure))
      p = std::max(p, missed_objects_p(lower.measure, upper.measure));
  }
  p = std::min(p, 1.0);
  return {p, std::min(p, all_missed_p(sum * std::numbers::ln2, std::min(one.resolution, other.resolution)))};
}

double family_threshold(const std::vector<Evidence>& rows) {
  // Tarone's form of Bonferroni's correction: a row with too few samples ever to pass need not be paid for.
  std::vector<double> smallest = transformed(rows, &Evidence::smallest_p);
  std::ranges::sort(smallest);
  std::size_t tests = 1;
  while (tests < smallest.size() && smallest[tests] < family_error / static_cast<double>(tests)) ++tests;
  return family_error / static_cast<double>(tests);
}

}  // namespace jeheap::detail
