#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <jeheap/report.hpp>

#include "base/text.hpp"
#include "report/phrases.hpp"
#include "report/report.hpp"
#include "report/row_text.hpp"
#include "report/table.hpp"

namespace jeheap::detail {

namespace {

std::string percent(double part, double whole) { return whole == 0 ? "" : fmt::format("{:.1f}%", 100 * part / whole); }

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
  std::string text = data.latest ? paragraph(describe_mean_over_time(data), options, Style::caution) : "";
  text += paragraph(headline(data, top.metric, top.total), options, Style::bold);
  const std::string name = data.known_name().empty() ? "" : fmt::format(" ({})", data.known_name());
  std::string about = fmt::format("From {}{}, {}.", describe_inputs(data.now), name, describe_sampling(data.now));
  if (top.unnamed != 0) about += fmt::format(" {} has no function name.", format(top.unnamed, top.metric));
  text += paragraph(about, options, Style::dim);

  TextTable table({{"self"},
                   {"share", false, 3},
                   {"95% interval", false, 2},
                   {"cumulative", false, 1},
                   {"ages", true, 4, true},
                   {"", true, 0, true},
                   {"name"}},
                  options);
  std::size_t omitted = top.omitted;
  for (std::size_t i = 0; i < top.size(); ++i) {
    const TopRow& row = top[i];
    const bool holds = row.self.value != 0;
    if (!holds && !top.cumulative) {  // the rest only call those above
      omitted = 0;
      break;
    }
    table.add_row(
        {{format(row.self.value, top.metric), holds ? Style::bold : Style::dim},
         {holds && !change ? percent(row.self.value, top.total.value) : ""},
         {holds ? format_interval(row.self, top.metric, change) : "", Style::dim},
         {format(row.cumulative.value, top.metric)},
         {age_chart(row)},
         {std::string(describe(row.age_shape)), row.age_shape == AgeShape::even ? Style::rise : Style::dim},
         {row.name}},
        source_line(row),
        i < rows_with_paths ? call_paths(row, row.self.value, top.metric, change) : std::vector<std::string>());
  }
  text += table.render() + omitted_rows(omitted, options);
  if (data.facts.age_span && std::ranges::any_of(top, [](const TopRow& row) { return row.ages.has_value(); }))
    text += '\n' + paragraph(explain_ages(*data.facts.age_span), options, Style::dim);
  return text + (top.memory ? rss_table(*top.memory, options) : "");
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

  TextTable table({{"verdict", true},
                   {"change"},
                   {"95% interval", false, 2},
                   {"before", false, 1},
                   {"after", false, 3},
                   {changes.cumulative ? "name, with all that it calls" : "name"}},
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
                  source_line(row),
                  notable && i < rows_with_paths && !changes.cumulative
                      ? call_paths(row, row.change.value, metric, true)
                      : std::vector<std::string>());
  }
  text += table.render() + omitted_rows(changes.omitted, options);
  const std::string advice = advice_for(changes);
  return advice.empty() ? text : text + '\n' + paragraph(advice, options, Style::dim);
}

}  // namespace jeheap::detail
