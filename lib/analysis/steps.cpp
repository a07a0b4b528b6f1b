#include "analysis/steps.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "analysis/lifespans.hpp"
#include "analysis/memory_trend.hpp"
#include "base/transformed.hpp"

namespace jeheap::detail {
namespace {

double live_bytes(const SeriesDump* dump) { return dump->heap.allocated.value_or(dump->total.value); }

// A program that frees its heap on the way out would seem never to have grown.
bool has_freed_at_exit(const DumpList& dumps) {
  constexpr double least_fall = 0.01;
  return dumps.size() > 2 && trigger_of(dumps.back()->metadata) == "exit" &&
         live_bytes(dumps.back()) < (1 - least_fall) * live_bytes(dumps[dumps.size() - 2]);
}

// A steady process's one dump at a peak comes in the middle of its start-up, and the rest of that is no growth.
bool starts_with_start_up(const DumpList& dumps) {
  return dumps.size() > 2 && trigger_of(dumps[0]->metadata) == "peak" && dumps[1]->is_in_step();
}

// At a fast pace, `jeheap run` takes dumps while a process is still loading. Returns how many, if it gained only a
// little in that time and nothing afterwards.
std::ptrdiff_t dumps_of_start_up(const DumpList& dumps) {
  if (dumps.size() <= enough_dumps || !dumps[0]->metadata.labels.contains("run") || !dumps[0]->metadata.memory)
    return 0;
  const double first = seconds_of(*dumps[0]);
  // The first dump comes one gap after the start.
  const double age = seconds_of(*dumps[1]) - first;
  const double until = first + std::min(longest_start_up - age, (seconds_of(*dumps.back()) - first) / 4);
  if (until <= first) return 0;
  const auto settled =
      std::ranges::find_if(dumps, [&](const SeriesDump* dump) { return seconds_of(*dump) > until; }) - 1;
  if (dumps.end() - settled < static_cast<std::ptrdiff_t>(enough_dumps)) return 0;
  const auto gain = [](const SeriesDump* from, const SeriesDump* to) {
    return std::max(private_bytes(*to) - private_bytes(*from), live_bytes(to) - live_bytes(from));
  };
  const double early = gain(dumps.front(), *settled);
  const bool only_start_up =
      early > least_memory_change && early < largest_warm_up && gain(*settled, dumps.back()) < least_memory_change / 2;
  return only_start_up ? settled - dumps.begin() : 0;
}

}  // namespace

Steps::Steps(const SeriesProcess& process, std::size_t index, Warnings& warnings)
    : dumps(process.in_order()), process_index(index) {
  const bool timed = std::ranges::all_of(dumps, [](const SeriesDump* dump) { return dump->facts.timed; });
  const auto in_step = std::ranges::count_if(dumps, &SeriesDump::is_in_step);
  if (const auto others = std::ssize(dumps) - in_step;
      !timed && others > 0 && in_step >= std::max<std::ptrdiff_t>(others, 2)) {
    // Such a dump may follow another at once, and as an even step it would read as a plateau.
    std::erase_if(dumps, std::not_fn(&SeriesDump::is_in_step));
    warnings.add("uneven_dumps_left_out");
  }
  if (has_freed_at_exit(dumps)) {
    dumps.pop_back();
    warnings.add("exit_dump_left_out");
  }
  if (starts_with_start_up(dumps)) dumps.erase(dumps.begin());
  if (const std::ptrdiff_t early = timed ? dumps_of_start_up(dumps) : 0; early > 0) {
    dumps.erase(dumps.begin(), dumps.begin() + early);
    warnings.add("start_up_left_out", {{"seconds", longest_start_up}, {"bytes", largest_warm_up}});
  }
  for (std::size_t i = 0; timed && i < dumps.size(); ++i) times.push_back(seconds_of(*dumps[i]));
}

std::vector<Reading> Steps::readings(std::span<const Measure> values) const {
  std::vector<Reading> all;
  all.reserve(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    all.push_back({spans_time() ? times[i] - times[0] : static_cast<double>(i), values[i].value,
                   std::isnan(values[i].variance) ? 0 : values[i].variance});
  }
  return all;
}

TrendRow Steps::row(std::string_view name, std::span<const Measure> values, double unit) const {
  std::vector<Reading> points = readings(values);
  Judgement found = judge_trend(points, unit);
  // What was held from start-up to exit has no more fallen than risen.
  if (found.change < 0 && points.back().value == points.front().value) found = {TrendVerdict::steady, 0};
  TrendRow row{.name = std::string(name),
               .process = process_index,
               .values = transformed(points, &Reading::value),
               .verdict = found.verdict,
               .change = found.change,
               .too_soon = found.too_soon};
  constexpr double hour = 3600;
  if (spans_time()) row.per_hour = hour * slope_of(points);
  // A spike at the start can tilt the line against the rise that follows it.
  if (row.per_hour && row.rose() && *row.per_hour < 0) row.per_hour = hour * row.change / points.back().time;
  for (std::size_t i = 0; i < points.size(); ++i) points[i].time = static_cast<double>(i);
  row.per_dump = slope_of(points);
  return row;
}

double sample_weight_in(std::span<const Measure> values) {
  Measure sum;
  for (const Measure& one : values) sum += one;
  return sum.variance > 0 && sum.value > 0 ? sum.variance / sum.value : 0;
}

}  // namespace jeheap::detail
