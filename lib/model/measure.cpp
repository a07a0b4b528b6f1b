#include "model/measure.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace jeheap::detail {
namespace {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();
constexpr double z95 = 1.96;
constexpr double smallest_object = 8;

// A record's objects probably have one size if their mean is one of jemalloc's size classes. The tolerance covers the
// rounding in jemalloc's own unbiasing, which grows as the size nears the interval.
bool has_one_size(double size, double samples, double interval) {
  if (samples < 1.5) return true;
  const double spacing = std::max(smallest_object, std::ldexp(1.0, std::ilogb(size) - 2));
  const double tolerance = 1 / samples + size * std::min(size / interval, 1.0) / 16;
  return std::abs(size - std::round(size / spacing) * spacing) <= tolerance;
}

// The lower 2.5% bound on a Poisson mean after `count` events, by Byar's approximation.
double poisson_low(double count) {
  const double root = 1 - 1 / (9 * count) - z95 / (3 * std::sqrt(count));
  return root > 0 ? count * root * root * root : 0;
}

Usage with_error(double objects, double bytes, double interval, double probability) {
  if (interval <= 1) return {{objects}, {bytes}};
  const double size = bytes / objects;
  if (has_one_size(size, objects * probability, interval)) {
    const double weight = 1 / probability;
    const double odds = weight - 1;
    // jemalloc rounds each sample's weight in the count to an eighth, which is a bias that does not average out.
    const double bias = objects * std::min(odds, 1.0 / 16) / weight;
    const double variance = objects * odds + bias * bias / 2;
    return {{objects, variance, variance * weight}, {bytes, bytes * size * odds, bytes * size * odds * size * weight}};
  }
  // With mixed sizes, assume the worst. An object adds most to the bytes' variance at 1.6 intervals, and to the
  // count's when it is tiny.
  const double worst = std::min(size, 1.6 * interval);
  const double weight = 1 / sampling_probability(worst, interval);
  const double variance = objects * worst * worst * (weight - 1);
  const double heaviest = std::clamp(objects, 1.0, 1 / sampling_probability(smallest_object, interval));
  return {{objects, objects * (heaviest - 1), objects * (heaviest - 1) * heaviest},
          {bytes, variance, variance * worst * weight}};
}

}  // namespace

double sampling_probability(double size, double interval) { return -std::expm1(-size / interval); }

Usage unsample(double objects, double bytes, double interval) {
  if (objects <= 0 || bytes <= 0) return {{objects}, {bytes}};
  const double probability = sampling_probability(bytes / objects, interval);
  return with_error(objects / probability, bytes / probability, interval, probability);
}

Usage with_error(double objects, double bytes, double interval) {
  if (interval <= 0) return {{objects, unknown, unknown}, {bytes, unknown, unknown}};
  if (interval <= 1 || (objects <= 0 && bytes <= 0)) return {{objects}, {bytes}};
  if (objects <= 0) return {{}, {bytes, bytes * interval, bytes * interval * interval}};
  if (bytes <= 0) return {{objects, unknown, unknown}, {}};
  return with_error(objects, bytes, interval, sampling_probability(bytes / objects, interval));
}

Estimate estimate(const Measure& measure, double resolution) {
  const double value = measure.value;
  if (std::isnan(measure.variance) || std::isnan(resolution)) return {value, unknown, unknown};
  if (value <= 0) return {0, 0, 3 * resolution};
  const double step = measure.step();
  if (step <= 0) return {value, value, value};

  // The error moves in steps, like a Poisson count. For small objects it counts those that were sampled, and for large
  // ones the few that were missed; `small` runs from 1 to 0 between the two.
  const double count = measure.variance / (step * step);
  const double small = std::min(1.0, measure.variance / (value * step));
  const double deviation = std::sqrt(count);
  const double below = (1 - small) * z95 * deviation + small * (count - poisson_low(count));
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
