#pragma once

#include <jeheap/trend.hpp>
#include <span>

#include "model/measure.hpp"

namespace jeheap::detail {

/// The least-squares slope for each step.
double slope(std::span<const double> values);

/// Judges one site's values over a process's dumps. docs/statistics.md has the method.
TrendVerdict judge_trend(std::span<const Measure> series);

}  // namespace jeheap::detail
