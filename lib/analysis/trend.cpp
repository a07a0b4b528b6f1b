#include <algorithm>
#include <jeheap/trend.hpp>
#include <map>
#include <tuple>

#include "analysis/rollup.hpp"
#include "analysis/series.hpp"
#include "analysis/trend_verdict.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace jeheap::detail {

namespace {

constexpr std::size_t enough_dumps = 5;

TrendRow make_row(std::string_view name, std::size_t process, const std::vector<Measure>& series) {
  TrendRow row{.name = std::string(name), .process = process, .values = {}};
  for (const Measure& measure : series) row.values.push_back(measure.value);
  row.per_dump = slope(row.values);
  row.verdict = judge_trend(series);
  return row;
}

std::string process_label(const SeriesProcess& process) {
  const Metadata& first = process.dumps.front().metadata;
  return first.pid ? fmt::format("process {}", *first.pid)
                   : "the process behind " + (first.source.empty() ? "one series" : first.source);
}

std::string_view trigger_of(const SeriesDump* dump) {
  const auto trigger = dump->metadata.labels.find("trigger");
  return trigger == dump->metadata.labels.end() ? std::string_view() : trigger->second;
}

// Such a dump may follow another at once, and as a step of the series it would read as a plateau.
bool is_out_of_step(const SeriesDump* dump) {
  const std::string_view trigger = trigger_of(dump);
  return trigger == "peak" || trigger == "threshold" || trigger == "exit";
}

std::vector<const SeriesDump*> steps_of(const SeriesProcess& process, Warnings& warnings) {
  std::vector<const SeriesDump*> order = in_order(process.dumps);
  const auto extra = std::ranges::count_if(order, is_out_of_step);
  if (extra > 0 && std::ssize(order) - extra >= std::max<std::ptrdiff_t>(extra, 2)) {
    std::erase_if(order, is_out_of_step);
    warnings.add("uneven_dumps_left_out");
  } else if (order.size() > 2 && trigger_of(order.back()) == "exit" &&
             order.back()->total.value < order[order.size() - 2]->total.value / 2) {
    order.pop_back();  // that fall would hide every rise before it
    warnings.add("exit_dump_left_out");
  }
  return order;
}

int suspicion(const TrendRow& row) {
  if (row.verdict == TrendVerdict::growing) return 0;
  if (row.verdict == TrendVerdict::shrinking) return 3;
  return row.verdict == TrendVerdict::stepped && row.per_dump > 0 ? 1 : 2;
}

}  // namespace

Trend SeriesData::trend() const {
  Trend trend{.metric = query.metric, .processes = {}, .rows = {}, .warnings = {}};
  Warnings all_warnings = warnings;
  for (const auto& [key, process] : processes) {
    const std::vector<const SeriesDump*> order = steps_of(process, all_warnings);
    const std::size_t count = order.size();
    if (count < enough_dumps) {
      all_warnings.add(count < 2 ? WarningCode("single_dump") : WarningCode("short_series"),
                       {{"series", process_label(process)}, {"count", count}, {"needed", enough_dumps}});
    }
    if (count < 2) continue;
    TrendProcess result{.program = process.program, .dumps = {}, .total = {}};
    std::vector<Measure> totals;
    std::map<RowId, std::vector<Measure>> rows;
    for (const SeriesDump* dump : order) {
      for (const auto& [row, measure] : dump->rows) rows.try_emplace(row, count).first->second[totals.size()] = measure;
      totals.push_back(dump->total);
      result.dumps.push_back(dump->metadata);
    }
    result.total = make_row("total", trend.processes.size(), totals);
    for (const auto& [row, series] : rows) {
      trend.rows.push_back(make_row(name(row), trend.processes.size(), series));
    }
    all_warnings.add_all(order.back()->name_warnings);
    trend.processes.push_back(std::move(result));
  }
  if (trend.processes.empty()) {
    fail(ErrorCode::invalid_argument,
         "the series is too short: no process has more than one dump. A trend needs at least {} "
         "dumps of one process; to compare separate runs, use diff.",
         enough_dumps);
  }
  if (trend.rows.empty() && !query.thread.empty()) {
    fail(ErrorCode::invalid_argument, "no dump has samples of thread \"{}\". Group by thread to see which there are.",
         query.thread);
  }
  if (trend.rows.empty() && !query.labels.empty())
    fail(ErrorCode::invalid_argument, "no dump has samples with those labels. Group by a label to see its values.");
  if (trend.processes.size() > 1) all_warnings.add("several_processes", {{"count", trend.processes.size()}});
  all_warnings.copy_to(trend);
  std::ranges::sort(trend.rows, {}, [](const TrendRow& row) {
    return std::tuple(suspicion(row), -row.per_dump, -row.values.back(), std::string_view(row.name), row.process);
  });
  trend.omitted = apply_limit(trend.rows, query);
  return trend;
}

}  // namespace jeheap::detail
