#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <vector>

// Least-squares fits to a value over time. They decide nothing.
namespace jeheap::detail {

struct Reading {
  double time = 0;  ///< In any unit.
  double value = 0;
  double variance = 0;  ///< From sampling; 0 if the value is exact, or its error is unknown.
};
using Readings = std::span<const Reading>;

/// A level up to reading `from`, a straight rise to reading `to`, and a level from there on.
struct Ramp {
  std::size_t from = 0;
  std::size_t to = 0;
  double rise = 0;
  double squared_error = std::numeric_limits<double>::infinity();
};

/// Fits any ramp to two or more readings at distinct times, each in constant time. The readings must outlive it.
class RampFitter {
 public:
  explicit RampFitter(Readings readings);

  [[nodiscard]] Ramp fit(std::size_t from, std::size_t to) const;
  [[nodiscard]] Ramp line() const { return fit(0, readings_.size() - 1); }
  /// The squared error of a level with no ramp.
  [[nodiscard]] double spread() const { return spread_; }

 private:
  /// Over the readings before one, with values counted from their mean.
  struct Sums {
    double time = 0;
    double time_squared = 0;
    double value = 0;
    double time_by_value = 0;
  };

  Readings readings_;
  std::vector<Sums> sums_;
  double spread_ = 0;
};

/// The slope of the line that fits best. The readings must not all have one time.
double slope_of(Readings readings);

/// Averages the readings that fall into one slice of time, so that a burst of dumps weighs no more than one. The first
/// and the last value stay as they are. The result's times are distinct, and run from 0 to 1.
std::vector<Reading> in_slices(Readings readings, std::size_t slices);

/// The lowest reading in each of that many equal runs of readings.
std::vector<Reading> floors_of(Readings readings, std::size_t runs);

}  // namespace jeheap::detail
