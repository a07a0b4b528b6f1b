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

/// Rows of one process.
class TrendTable {
 public:
  TrendTable(const TrendProcess& process, Metric metric, const char* heading, const TextOptions& options)
      : process_(process),
        metric_(metric),
        table_({{"verdict", true},
                {"change"},
                {process.total.per_hour ? "per hour" : "per dump", false, 4},
                {"first", false, 1},
                {"last", false, 2},
                {"series", true, 3},
                {heading}},
               options) {}

  void add(const TrendRow& row, std::string name, bool with_callers = false) {
    const Style style = row.rose() ? Style::bold : Style::dim;
    table_.add_row({{std::string(to_string(row.verdict)), style_of(row.verdict)},
                    {format_change(row.change, metric_), style},
                    {format_change(row.per_hour.value_or(row.per_dump), metric_), Style::dim},
                    {format_value(row.values.front(), metric_)},
                    {format_value(row.values.back(), metric_)},
                    {sparkline(row.values, process_.times)},
                    {std::move(name)}},
                   source_line(row),
                   with_callers ? call_paths(row, row.change, metric_, true) : std::vector<std::string>());
  }

  [[nodiscard]] std::string render() const { return table_.render(); }

 private:
  const TrendProcess& process_;
  Metric metric_;
  TextTable table_;
};

std::string process_text(const Trend& trend, std::size_t index, const TextOptions& options) {
  const TrendProcess& process = trend.processes[index];
  const TrendRow& total = process.total;
  TrendTable sites(process, trend.metric, trend.cumulative ? "name, with all that it calls" : "name", options);
  std::size_t shown = 0;
  for (const TrendRow& row : trend.rows) {
    if (row.process == index) sites.add(row, row.name, row.rose() && !trend.cumulative && ++shown <= rows_with_paths);
  }
  TrendTable memory(process, Metric::inuse_space, "memory", options);
  for (const TrendRow* row : moving_memory(trend, process))
    memory.add(*row, (row->name == "rss" ? "" : "  ") + std::string(short_part_name(row->name)));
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
