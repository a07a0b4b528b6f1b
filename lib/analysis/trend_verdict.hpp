#pragma once

#include <jeheap/trend.hpp>
#include <span>

#include "analysis/curve.hpp"

// Tells a leak from a step and from noise. docs/statistics.md states the method, and `tools/dev bench shapes` measures
// how often it is right.
namespace jeheap::detail {

struct Judgement {
  TrendVerdict verdict = TrendVerdict::steady;
  /// From the start to the end, without the swings.
  double change = 0;
  /// It stepped up so near the end that this may be the start of a leak.
  bool too_soon = false;
};

/// Judges at least two readings, which are in order of time. `unit` is what the value moves by when one sample comes or
/// goes. A rise must be about eleven units to count, so for an exact figure it sets what is too small to matter.
Judgement judge_trend(std::span<const Reading> readings, double unit);

/// The least steady leak, over the whole time, that would have read as growing among such swings and noise.
double least_visible_leak(std::span<const Reading> readings, double unit);

/// The unit at which a change of this size just counts.
double unit_for_least_change(double change);

}  // namespace jeheap::detail
