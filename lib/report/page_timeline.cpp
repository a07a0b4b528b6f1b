#include "report/page_timeline.hpp"

#include "report/page_views.hpp"
#include "report/verdict_text.hpp"

namespace jeheap::detail {
namespace {

/// These are drawn only as small curves, so a long series keeps evenly spaced ones, and its last.
Json curve(const std::vector<double>& values, Json (*number)(double)) {
  constexpr std::size_t most_points = 100;
  const std::size_t stride = (values.size() + most_points - 1) / most_points;
  Json points = Json::array();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i % stride == 0 || i + 1 == values.size()) points.push_back(number(values[i]));
  }
  return points;
}

Json trend_row(const TrendRow& row, Metric metric, PageNames& names) {
  Json result = page_row(row, names);
  result.update({{"values", curve(row.values, page_number)},
                 {"change", page_number(row.change)},
                 {"rate", page_number(row.per_hour.value_or(row.per_dump))},
                 {"verdict", to_string(row.verdict)},
                 {"rose", row.rose()}});
  if (row.rose()) result["paths"] = page_paths(row, row.change, metric, true, names);
  return result;
}

Json judged_process(const Trend& trend, const TrendProcess& process, const TrendPlace& place, PageNames& names) {
  Json result = {{"verdict", to_string(process.verdict)},
                 {"grew", grew(process)},
                 {"shortLived", process.short_lived},
                 {"growth", page_number(process.growth.amount)},
                 {"perHour", process.total.per_hour.has_value()},
                 {"lines", page_lines(process_lines(trend, process))},
                 {"moments", curve(place.moments, json_number)},
                 {"memory", Json::array()},
                 {"rowsLeftOut", 0},
                 {"risesLeftOut", 0}};
  for (const TrendRow* row : moving_memory(trend, process)) {
    TrendRow named = *row;
    named.name = short_part_name(row->name);
    result["memory"].push_back(trend_row(named, Metric::inuse_space, names));
  }
  return result;
}

}  // namespace

Json page_timeline(const Trend& trend, const std::vector<TrendPlace>& places, std::size_t detail, PageNames& names) {
  std::vector<Warning> warnings = trend.warning_details;
  // The page lists the processes.
  std::erase_if(warnings, [](const Warning& warning) { return has_code(warning, "several_processes"); });
  Json timeline = {{"metric", to_string(trend.metric)},
                   {"verdict", to_string(trend.verdict)},
                   {"lines", page_lines(verdict_lines(trend))},
                   {"warnings", page_warnings(warnings)},
                   {"hasReset", find_warning(warnings, "reset_in_series") != nullptr},
                   {"rowsBeyondLimit", trend.omitted},
                   {"rows", Json::array()},
                   {"processes", Json::array()}};
  Json& processes = timeline["processes"];
  std::map<std::size_t, std::size_t> written;
  for (const std::size_t index : processes_by_concern(trend)) {
    const std::optional<std::size_t> listed = places[index].process;
    if (!listed) continue;
    written[index] = processes.size();
    processes.emplace_back(judged_process(trend, trend.processes[index], places[index], names))["process"] = *listed;
  }

  // The rows that rose come first, and may take all of the room. The others are there for comparison.
  const std::size_t most_quiet_rows = std::max<std::size_t>(3, detail / 24 / std::max<std::size_t>(1, written.size()));
  std::vector<std::size_t> quiet_rows(trend.processes.size());
  for (const TrendRow& row : trend.rows) {
    const auto place = written.find(row.process);
    if (place == written.end()) continue;
    const std::size_t room = row.rose() ? detail / 6 : detail / 12;
    if (timeline["rows"].size() > room || (!row.rose() && ++quiet_rows[row.process] > most_quiet_rows)) {
      Json& count = processes[place->second][row.rose() ? "risesLeftOut" : "rowsLeftOut"];
      count = count.get<std::size_t>() + 1;
      continue;
    }
    timeline["rows"].emplace_back(trend_row(row, trend.metric, names))["process"] = processes[place->second]["process"];
  }
  return timeline;
}

}  // namespace jeheap::detail
