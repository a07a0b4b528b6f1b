#pragma once

#include <array>
#include <jeheap/diff.hpp>
#include <jeheap/top.hpp>
#include <jeheap/trend.hpp>
#include <string>
#include <string_view>

#include "model/data.hpp"

// Phrases that every kind of report shares.
namespace jeheap::detail {

/// Such as `Live heap`.
std::string_view describe(Metric metric);

struct RssPart {
  std::string_view name;
  std::string_view meaning;
  double bytes;
};
std::array<RssPart, 5> describe(const RssBreakdown& memory);

/// With a plus sign if it is above zero.
std::string format_change(double value, Metric metric);

/// Such as `56.1 to 72.9 MiB`, `exact` or `unknown`.
std::string format_interval(const Estimate& estimate, Metric metric, bool is_change = false);

/// Such as `64.0 MiB (95% interval 56.1 to 72.9 MiB)`.
std::string with_interval(const Estimate& estimate, Metric metric, bool is_change);

/// The metric and its total.
std::string headline(const ProfileData& data, Metric metric, const Estimate& total);

/// That a profile, which must have `latest`, is a mean over time, and what the service held in the end.
std::string describe_mean_over_time(const ProfileData& data);

/// The words for a row of `TrendProcess::memory` or `outside`, or for `Growth::part`.
std::string_view describe_part(std::string_view name);
/// The same without the explanation that follows a colon.
inline std::string_view short_part_name(std::string_view name) {
  return describe_part(name).substr(0, describe_part(name).find(':'));
}

/// Such as `server (pid 4711)`.
std::string describe(const TrendProcess& process);

/// Such as `1 dump`, or `the mean of 20 dumps`.
std::string describe_inputs(const Side& side);

/// Such as `one sample per 512 KiB`.
std::string describe_sampling(const Side& side);

/// Such as `5.0 s` or `3.2 days`.
std::string format_seconds(double seconds);

/// The bars are evenly spaced in time. They start from zero, so that noise around a level looks level.
std::string sparkline(const std::vector<double>& values, const std::vector<double>& times);

/// A bar for each tenth of a row's ages, or nothing.
std::string age_chart(const TopRow& row);
/// The enumerator's name, or nothing if it is unknown.
std::string_view describe(AgeShape shape);
/// What the charts span, and what their shapes mean.
std::string explain_ages(const AgeSpan& span);

/// What would settle the unsure rows; empty if there are none.
std::string advice_for(const Changes& changes);

}  // namespace jeheap::detail
