#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <jeheap/report.hpp>

#include "base/text.hpp"
#include "report/phrases.hpp"
#include "report/report.hpp"
#include "report/table.hpp"

namespace jeheap::detail {

namespace {

constexpr std::size_t rows_with_paths = 10;

std::string percent(double part, double whole) { return whole == 0 ? "" : fmt::format("{:.1f}%", 100 * part / whole); }

template <typename Row>
std::string source_line(const Row& row) {
  if (row.file.empty() || row.line == 0 || contains(row.name, row.file)) return {};
  return fmt::format("{}:{}", file_name(row.file), row.line);
}

// Marks where the path stops holding all of the row, and ends where it holds little.
template <typename Row>
std::string call_path(const Row& row) {
  std::string text;
  double shown = 1;
  for (std::size_t i = 0; i < row.callers.size() && i < 12 && (i == 0 || row.caller_shares[i] >= 0.2); ++i) {
    text += (i == 0 ? "← " : " ← ") + row.callers[i];
    if (row.caller_shares[i] > shown - 0.02) continue;
    shown = row.caller_shares[i];
    text += fmt::format(" ({:.0f}%)", 100 * shown);
  }
  return text;
}

// Both kinds of verdict run from a rise and a fall to a doubt and nothing.
template <typename AnyVerdict>
Style style_of(AnyVerdict verdict) {
  constexpr std::array styles = {Style::rise, Style::fall, Style::caution, Style::dim};
  return styles.at(index_of(verdict));
}

// From zero, so that noise around a level looks level.
std::string sparkline(const std::vector<double>& values) {
  constexpr std::array bars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const std::size_t count = std::min<std::size_t>(values.size(), 20);
  const double most = std::ranges::max(values);
  std::string text;
  for (std::size_t i = 0; i < count; ++i) {
    const double value = values[count > 1 ? i * (values.size() - 1) / (count - 1) : 0];
    text += bars[most > 0 ? static_cast<std::size_t>(std::lround(7 * value / most)) : 0];
  }
  return text;
}

std::string rss_table(const RssBreakdown& memory, const TextOptions& options) {
  TextTable table({{format_bytes(memory.rss)}, {"resident (RSS), of which:"}}, options);
  for (const RssPart& part : describe(memory))
    table.add_row({{format_bytes(part.bytes)}, {std::string(part.name)}}, part.meaning);
  return table.render();
}

}  // namespace

std::string top_text(const Top& top, const TextOptions& options) {
  const ProfileData& data = data_of(top.profile);
  const bool change = data.is_diff();
  const auto format = change ? format_change : format_value;
  std::string text = paragraph(headline(data, top.metric, top.total), options, Style::bold);
  std::string about = fmt::format("From {}, {}.", describe_inputs(data.now), describe_sampling(data.now));
  if (!data.program().empty()) about.insert(about.find(", "), fmt::format(" ({})", file_name(data.program())));
  if (top.unnamed != 0) about += fmt::format(" {} has no function name.", format(top.unnamed, top.metric));
  text += paragraph(about, options, Style::dim);

  TextTable table({{"self"}, {"share", false, 3}, {"95% interval", false, 2}, {"cumulative", false, 1}, {"name"}},
                  options);
  std::size_t omitted = top.omitted;
  for (std::size_t i = 0; i < top.size(); ++i) {
    const TopRow& row = top[i];
    const bool holds = row.self.value != 0;
    if (!holds && !top.cumulative) {  // the rest only call those above
      omitted = 0;
      break;
    }
    table.add_row({{format(row.self.value, top.metric), holds ? Style::bold : Style::dim},
                   {holds && !change ? percent(row.self.value, top.total.value) : ""},
                   {holds ? format_interval(row.self, top.metric, change) : "", Style::dim},
                   {format(row.cumulative.value, top.metric)},
                   {row.name}},
                  source_line(row), i < rows_with_paths ? call_path(row) : "");
  }
  return text + table.render() + omitted_rows(omitted, options) + (top.memory ? rss_table(*top.memory, options) : "");
}

std::string changes_text(const Changes& changes, const TextOptions& options) {
  const ProfileData& data = data_of(changes.profile);
  const Metric metric = changes.metric;
  std::string text =
      paragraph(fmt::format("{}: {} → {}, {}: {}", describe(metric), format_value(changes.before.value, metric),
                            format_value(changes.after.value, metric), to_string(changes.verdict),
                            with_interval(changes.change, metric, true)),
                options, Style::bold);
  text += paragraph(fmt::format("Before: {}, {}. After: {}, {}.", describe_inputs(data.base),
                                describe_sampling(data.base), describe_inputs(data.now), describe_sampling(data.now)),
                    options, Style::dim);

  TextTable table(
      {{"verdict", true}, {"change"}, {"95% interval", false, 2}, {"before", false, 1}, {"after", false, 3}, {"name"}},
      options);
  for (std::size_t i = 0; i < changes.rows.size(); ++i) {
    const ChangeRow& row = changes.rows[i];
    const bool notable = row.verdict != Verdict::noise;
    table.add_row({{std::string(to_string(row.verdict)), style_of(row.verdict)},
                   {format_change(row.change.value, metric), notable ? Style::bold : Style::dim},
                   {format_interval(row.change, metric, true), Style::dim},
                   {format_value(row.before.value, metric)},
                   {format_value(row.after.value, metric)},
                   {row.name}},
                  source_line(row), notable && i < rows_with_paths ? call_path(row) : "");
  }
  text += table.render() + omitted_rows(changes.omitted, options);
  const std::string advice = advice_for(changes);
  return advice.empty() ? text : text + '\n' + paragraph(advice, options, Style::dim);
}

std::string trend_text(const Trend& trend, const TextOptions& options) {
  const Metric metric = trend.metric;
  std::string text;
  for (std::size_t i = 0; i < trend.processes.size(); ++i) {
    const TrendProcess& process = trend.processes[i];
    const TrendRow& total = process.total;
    if (i > 0) text += '\n';
    text += paragraph(fmt::format("{} of {} over {}: {} → {}, {}", describe(metric), describe(process),
                                  plural(process.dumps.size(), "dump"), format_value(total.values.front(), metric),
                                  format_value(total.values.back(), metric), to_string(total.verdict)),
                      options, Style::bold);
    TextTable table(
        {{"verdict", true}, {"per dump"}, {"first", false, 1}, {"last", false, 2}, {"series", true, 3}, {"name"}},
        options);
    for (const TrendRow& row : trend.rows) {
      if (row.process != i) continue;
      table.add_row(
          {{std::string(to_string(row.verdict)), style_of(row.verdict)},
           {format_change(row.per_dump, metric), row.verdict == TrendVerdict::growing ? Style::bold : Style::dim},
           {format_value(row.values.front(), metric)},
           {format_value(row.values.back(), metric)},
           {sparkline(row.values)},
           {row.name}});
    }
    text += table.render();
  }
  return text + omitted_rows(trend.omitted, options);
}

}  // namespace jeheap::detail
