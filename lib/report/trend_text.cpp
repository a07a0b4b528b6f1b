#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/option_names.hpp"
#include "report/report.hpp"
#include "report/row_text.hpp"
#include "report/table.hpp"
#include "report/verdict_text.hpp"

namespace jeheap::detail {
namespace {

/// For rows of that process.
TextTable trend_table(const TrendProcess& process, const char* heading, const TextOptions& options) {
  return TextTable({{"verdict", true},
                    {"change"},
                    {process.total.per_hour ? "per hour" : "per dump", false, 4},
                    {"first", false, 1},
                    {"last", false, 2},
                    {"series", true, 3},
                    {heading}},
                   options);
}

void add_trend_row(TextTable& table, const TrendProcess& process, Metric metric, const TrendRow& row, std::string name,
                   bool with_callers = false) {
  const Style style = row.rose() ? Style::bold : Style::dim;
  table.add_row({{std::string(to_string(row.verdict)), style_of(row.verdict)},
                 {format_change(row.change, metric), style},
                 {format_change(row.per_hour.value_or(row.per_dump), metric), Style::dim},
                 {format_value(row.values.front(), metric)},
                 {format_value(row.values.back(), metric)},
                 {sparkline(row.values, process.times)},
                 {std::move(name)}},
                source_line(row),
                with_callers ? call_paths(row, row.change, metric, true) : std::vector<std::string>());
}

std::string process_text(const Trend& trend, std::size_t index, const TextOptions& options) {
  const TrendProcess& process = trend.processes[index];
  const TrendRow& total = process.total;
  TextTable sites = trend_table(process, trend.cumulative ? "name, with all that it calls" : "name", options);
  std::size_t shown = 0;
  for (const TrendRow& row : trend.rows) {
    if (row.process == index)
      add_trend_row(sites, process, trend.metric, row, row.name,
                    row.rose() && !trend.cumulative && ++shown <= rows_with_paths);
  }
  TextTable memory = trend_table(process, "memory", options);
  for (const TrendRow* row : moving_memory(trend, process))
    add_trend_row(memory, process, Metric::inuse_space, *row,
                  (row->name == "rss" ? "" : "  ") + std::string(short_part_name(row->name)));
  return '\n' +
         paragraph(fmt::format("{} of {} over {}: {} → {}, {}", describe(trend.metric), describe(process),
                               plural(process.dumps.size(), "dump"), format_value(total.values.front(), trend.metric),
                               format_value(total.values.back(), trend.metric), to_string(total.verdict)),
                   options, Style::bold) +
         memory.render() + sites.render();
}

std::string verdict_text(const Trend& trend, const TextOptions& options) {
  constexpr std::array styles = {Style::rise, Style::caution, Style::caution, Style::bold};
  std::string text;
  for (const std::string& line : verdict_lines(trend))
    text += paragraph(line, options, text.empty() ? styles.at(index_of(trend.verdict)) : Style::plain);
  return text;
}

}  // namespace

std::string trend_text(const Trend& trend, const TextOptions& options) {
  constexpr std::size_t most_processes = 5;
  std::vector<std::size_t> shown = notable_processes(trend);
  shown.resize(std::min(shown.size(), most_processes));
  std::string text = verdict_text(trend, options);
  for (const std::size_t index : shown) text += process_text(trend, index, options);
  text += omitted_rows(trend.omitted, options);
  if (shown.size() == trend.processes.size()) return text;
  return text +
         paragraph(fmt::format("… and {}; {} shows one.", plural(trend.processes.size() - shown.size(), "more process"),
                               option("the label process in Query::labels")),
                   options, Style::dim);
}

}  // namespace jeheap::detail
