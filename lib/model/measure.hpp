#pragma once

#include <array>
#include <cstdint>
#include <jeheap/profile.hpp>

namespace jeheap::detail {

inline constexpr std::array<Metric, 4> all_metrics = {Metric::inuse_space, Metric::inuse_objects, Metric::alloc_space,
                                                      Metric::alloc_objects};

/// Chance passes this many standard deviations one time in a thousand.
constexpr double sure_deviations = 3.3;

/// jemalloc's first sample, which is not left to chance: the pool that libstdc++ sets aside for exceptions.
constexpr double first_sample_bytes = 81920;

constexpr bool counts_bytes(Metric metric) { return metric == Metric::inuse_space || metric == Metric::alloc_space; }
constexpr bool is_live(Metric metric) { return metric == Metric::inuse_space || metric == Metric::inuse_objects; }
constexpr Metric space_of(Metric metric) { return is_live(metric) ? Metric::inuse_space : Metric::alloc_space; }
constexpr Metric objects_of(Metric metric) { return is_live(metric) ? Metric::inuse_objects : Metric::alloc_objects; }

/// A non-negative estimate and what is known of its sampling error. For a sample of weight w, taken with probability
/// p, the three fields gain w, w²(1-p) and w³(1-p). All three add up over different objects. docs/statistics.md has
/// the method.
struct Measure {
  double value = 0;
  double variance = 0;  ///< NaN if the sampling interval is unknown.
  double third = 0;

  Measure& operator+=(const Measure& other) {
    value += other.value;
    variance += other.variance;
    third += other.third;
    return *this;
  }

  /// Times `factor`, with the variance also multiplied by `inflation` to allow for shared samples.
  [[nodiscard]] Measure scaled(double factor, double inflation = 1) const {
    const double spread = factor * inflation;
    return {value * factor, variance * factor * spread, third * factor * spread * spread};
  }

  /// How far the value moves when one sample is taken or missed.
  [[nodiscard]] double step() const { return variance > 0 ? third / variance : 0; }
};

struct Usage {
  Measure objects;
  Measure bytes;
};

/// The chance that an object of `size` bytes is sampled, at one sample per `interval` bytes on average.
double sampling_probability(double size, double interval);

/// Undoes sampling for one record of a dump, as jeprof does.
Usage unsample(double objects, double bytes, double interval);

/// Adds the sampling error to a record whose sampling is already undone. An interval of 0 means unknown.
Usage with_error(double objects, double bytes, double interval);

/// `resolution` is what one sample of a small object weighs in this metric; it bounds what a value of zero may hide.
Estimate estimate(const Measure& measure, double resolution);

/// `after` minus `before`, taking the two as independent.
Estimate subtract(const Estimate& after, const Estimate& before);

/// `after` minus `before`, but zero where only the order of additions tells them apart.
double net_value(double after, double before);

}  // namespace jeheap::detail
