// jemalloc samples an object of z bytes with probability p = 1 - exp(-z / interval), so one sample stands for 1/p
// objects: its weight. This file undoes that for a dump's records, and says how wrong the result may be.
#include "model/measure.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace jeheap::detail {
namespace {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();
/// 95% of a normal distribution lies within this many standard deviations.
constexpr double z95 = 1.96;
constexpr double smallest_object = 8;
/// jemalloc rounds each sample's weight in the count of objects to an eighth, and so is off by up to half of that.
constexpr double weight_rounding = 1.0 / 16;
/// An object adds z * z * (1/p - 1) to the variance of the bytes, which is greatest at this many intervals.
constexpr double worst_size_in_intervals = 1.6;
/// A Poisson count with a mean of 3 is zero one time in twenty, so that is the most that no sample can hide.
constexpr double samples_that_zero_hides = 3;

// A record's objects probably have one size if their mean is one of jemalloc's size classes. The tolerance covers the
// rounding in jemalloc's own unbiasing, which grows as the size nears the interval.
bool has_one_size(double size, double samples, double interval) {
  if (samples < 1.5) return true;
  // There are four size classes in each doubling.
  const double spacing = std::max(smallest_object, std::ldexp(1.0, std::ilogb(size) - 2));
  const double tolerance = 1 / samples + size * std::min(size / interval, 1.0) * weight_rounding;
  return std::abs(size - std::round(size / spacing) * spacing) <= tolerance;
}

// The lower 2.5% bound on a Poisson mean after `count` events, by Byar's approximation.
double poisson_low(double count) {
  const double root = 1 - 1 / (9 * count) - z95 / (3 * std::sqrt(count));
  return root > 0 ? count * root * root * root : 0;
}

/// For `objects` that all have this size. Each is sampled or not by itself, and adds its weight less one to the
/// variance of the count.
Usage with_error_for_one_size(double objects, double bytes, double probability) {
  const double size = bytes / objects;
  const double weight = 1 / probability;
  const double odds_of_missing = weight - 1;
  // The rounding is the same for every sample, so it does not average out. Halving its square puts it just inside the
  // interval.
  const double bias = objects * std::min(odds_of_missing, weight_rounding) / weight;
  const double count_variance = objects * odds_of_missing + bias * bias / 2;
  const double byte_variance = bytes * size * odds_of_missing;
  return {{objects, count_variance, count_variance * weight}, {bytes, byte_variance, byte_variance * size * weight}};
}

/// A dump gives only the mean size, so this assumes the mix that is worst for each figure. For the count, that is one
/// of tiny objects, whose weight is greatest.
Usage with_error_for_mixed_sizes(double objects, double bytes, double interval) {
  const double worst_size = std::min(bytes / objects, worst_size_in_intervals * interval);
  const double weight = 1 / sampling_probability(worst_size, interval);
  const double byte_variance = objects * worst_size * worst_size * (weight - 1);
  const double heaviest = std::clamp(objects, 1.0, 1 / sampling_probability(smallest_object, interval));
  const double count_variance = objects * (heaviest - 1);
  return {{objects, count_variance, count_variance * heaviest},
          {bytes, byte_variance, byte_variance * worst_size * weight}};
}

Usage with_error(double objects, double bytes, double interval, double probability) {
  if (interval <= 1) return {{objects}, {bytes}};
  return has_one_size(bytes / objects, objects * probability, interval)
             ? with_error_for_one_size(objects, bytes, probability)
             : with_error_for_mixed_sizes(objects, bytes, interval);
}

}  // namespace

double sampling_probability(double size, double interval) {
  // From there on, a double cannot tell it from 1.
  constexpr double sure_intervals = 38;
  return size > sure_intervals * interval ? 1 : -std::expm1(-size / interval);
}

Usage unsample(double objects, double bytes, double interval) {
  if (objects <= 0 || bytes <= 0) return {{objects}, {bytes}};
  const double probability = sampling_probability(bytes / objects, interval);
  return with_error(objects / probability, bytes / probability, interval, probability);
}

Usage with_error(double objects, double bytes, double interval) {
  if (interval <= 0) return {{objects, unknown, unknown}, {bytes, unknown, unknown}};
  if (interval <= 1 || (objects <= 0 && bytes <= 0)) return {{objects}, {bytes}};
  // Another producer's file may have only one of the two. Bytes vary most if they are in small objects.
  if (objects <= 0) return {{}, {bytes, bytes * interval, bytes * interval * interval}};
  if (bytes <= 0) return {{objects, unknown, unknown}, {}};
  return with_error(objects, bytes, interval, sampling_probability(bytes / objects, interval));
}

Estimate estimate(const Measure& measure, double resolution) {
  const double value = measure.value;
  if (std::isnan(measure.variance) || std::isnan(resolution)) return {value, unknown, unknown};
  if (value <= 0) return {0, 0, samples_that_zero_hides * resolution};
  const double step = measure.step();
  // The first sample alone is as good as none for what else there may be.
  if (step <= 0 && value == first_sample_bytes && resolution > 1)
    return {value, value, value + samples_that_zero_hides * resolution};
  if (step <= 0) return {value, value, value};

  // The error moves in steps, like a Poisson count. For small objects it counts those that were sampled, and for large
  // ones the few that were missed; `small` runs from 1 to 0 between the two.
  const double count = measure.variance / (step * step);
  const double small = std::min(1.0, measure.variance / (value * step));
  const double deviation = std::sqrt(count);
  const double below = (1 - small) * z95 * deviation + small * (count - poisson_low(count));
  // A count's upper bound lies beyond the normal one, by about 2.2 steps for sampled objects and 0.8 for missed ones.
  // The other two terms fade that out where a miss is all but impossible. tests/offline/statistics_test.cpp checks that
  // the result covers the truth at every size.
  const double above = z95 * deviation + std::min({2.5 * deviation, 50 * count, 0.8 + 1.4 * small});
  return {value, std::max(0.0, value - below * step), value + above * step};
}

double net_value(double after, double before) {
  return std::abs(after - before) <= 1e-12 * std::max(after, before) ? 0 : after - before;
}

Estimate subtract(const Estimate& after, const Estimate& before) {
  const double value = net_value(after.value, before.value);
  return {value, value - std::hypot(after.value - after.low, before.high - before.value),
          value + std::hypot(after.high - after.value, before.value - before.low)};
}

}  // namespace jeheap::detail
