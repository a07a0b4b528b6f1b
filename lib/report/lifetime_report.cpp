#include <fmt/format.h>

#include <algorithm>
#include <jeheap/report.hpp>

#include "base/text.hpp"
#include "base/transformed.hpp"
#include "report/json.hpp"
#include "report/phrases.hpp"
#include "report/report.hpp"
#include "report/table.hpp"

namespace jeheap::detail {

namespace {

std::string format_duration(double nanoseconds) {
  if (nanoseconds < 999.5) return fmt::format("{:.0f} ns", nanoseconds);
  if (nanoseconds < 999.95e3) return fmt::format("{:.1f} µs", nanoseconds / 1e3);
  return nanoseconds < 999.95e6 ? fmt::format("{:.1f} ms", nanoseconds / 1e6)
                                : fmt::format("{:.1f} s", nanoseconds / 1e9);
}

std::string percentile_table(const LifetimeRow& total, const TextOptions& options) {
  TextTable table({{"lifetime"}, {"size"}, {"percentile"}}, options);
  for (const auto& [percent, lifetime] : total.lifetime_ns.percentiles) {
    table.add_row({{format_duration(lifetime)},
                   {format_bytes(total.size.percentiles.at(percent))},
                   {percent == 0     ? "least"
                    : percent == 100 ? "most"
                                     : fmt::format("{:g}", percent)}});
  }
  table.add_row({{format_duration(total.lifetime_ns.mean)}, {format_bytes(total.size.mean)}, {"mean"}});
  return table.render();
}

Json distribution_json(const Distribution& distribution) {
  if (distribution.percentiles.empty()) return {};
  Json percentiles = Json::object();
  for (const auto& [percent, value] : distribution.percentiles)
    percentiles[fmt::format("{:g}", percent)] = json_number(value);
  return {{"mean", json_number(distribution.mean)}, {"percentiles", std::move(percentiles)}};
}

Json lifetime_json(const LifetimeRow& row) {
  return {{"name", row.name},
          {"samples", row.samples},
          {"objects", json_of(row.objects)},
          {"bytes", json_of(row.bytes)},
          {"lifetime_ns", distribution_json(row.lifetime_ns)},
          {"size", distribution_json(row.size)},
          {"churns", row.churns}};
}

}  // namespace

std::string lifetimes_text(const Lifetimes& lifetimes, const TextOptions& options) {
  const LifetimeRow& total = lifetimes.total;
  std::string text =
      paragraph(fmt::format("Objects freed: {}", with_interval(total.objects, Metric::alloc_objects, false)), options,
                Style::bold);
  text += paragraph(fmt::format("They held {}. From {}. Objects that were never freed are left out.",
                                format_bytes(total.bytes.value), plural(total.samples, "sample")),
                    options, Style::dim);
  if (total.samples == 0) return text;

  TextTable table({{"bytes"},
                   {"objects"},
                   {"samples", false, 4},
                   {"median life"},
                   {"90%", false, 1},
                   {"99%", false, 2},
                   {"median size", false, 3},
                   {"", true},
                   {"name"}},
                  options);
  for (const LifetimeRow& row : lifetimes.rows) {
    const auto life = [&](double percent) { return format_duration(row.lifetime_ns.percentiles.at(percent)); };
    table.add_row({{format_bytes(row.bytes.value)},
                   {format_count(row.objects.value)},
                   {format_count(static_cast<double>(row.samples)), Style::dim},
                   {life(50), Style::bold},
                   {life(90)},
                   {life(99)},
                   {format_bytes(row.size.percentiles.at(50))},
                   {row.churns ? "churns" : "", Style::caution},
                   {row.name}});
  }
  text += percentile_table(total, options) + table.render() + omitted_rows(lifetimes.omitted, options);
  if (std::ranges::none_of(lifetimes.rows, &LifetimeRow::churns)) return text;
  return text + '\n' +
         paragraph("A site that churns allocates much, and frees half of it within 10 ms. Reusing its objects may pay.",
                   options, Style::dim);
}

std::string lifetimes_json(const Lifetimes& lifetimes) {
  Json rows = transformed(lifetimes.rows, lifetime_json);
  return print_json(with_warnings(
      lifetimes, {{"schema", json_schema}, {"total", lifetime_json(lifetimes.total)}, {"rows", std::move(rows)}}));
}

}  // namespace jeheap::detail
