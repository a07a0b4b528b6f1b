#pragma once

#include <jeheap/diff.hpp>
#include <string>
#include <string_view>

#include "model/data.hpp"

// Phrases that every kind of report shares.
namespace jeheap::detail {

/// Such as `Live heap`.
std::string_view describe(Metric metric);

/// With a plus sign if it is above zero.
std::string format_change(double value, Metric metric);

/// Such as `56.1 to 72.9 MiB`, `exact` or `unknown`.
std::string format_interval(const Estimate& estimate, Metric metric, bool is_change = false);

/// Such as `1 dump`, or `the mean of 20 dumps`.
std::string describe_inputs(const Side& side);

/// Such as `one sample per 512 KiB`.
std::string describe_sampling(const Side& side);

/// What would settle the unsure rows; empty if there are none.
std::string advice_for(const Changes& changes);

}  // namespace jeheap::detail
