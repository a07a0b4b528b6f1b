#include "http/metrics.hpp"

#include <fmt/format.h>

#include <cmath>
#include <jeheap/top.hpp>
#include <set>

#include "base/text.hpp"
#include "model/labels.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t most_sites = 20;
constexpr std::size_t most_values_of_label = 10;
constexpr std::size_t longest_metric_label = 200;
constexpr std::string_view rest_of_rows = "(all others)";

std::string metric_label(std::string_view name, std::string_view value) {
  std::string text = printable(value.substr(0, longest_metric_label));
  // Two long names that begin alike must not become one series.
  if (value.size() > longest_metric_label) text += fmt::format("...{:016x}", std::hash<std::string_view>{}(value));
  std::string label = std::string(name) + "=\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') label += '\\';
    label += c;
  }
  return label += '"';
}

/// The series of one gauge, by their labels. Prometheus refuses two that have the same, so those are added up.
using Gauge = std::map<std::string, double>;

void print_gauge(std::string& text, std::string_view name, std::string_view help, const Gauge& gauge) {
  if (!gauge.empty()) text += fmt::format("# HELP jeheap_{0} {1}\n# TYPE jeheap_{0} gauge\n", name, help);
  for (const auto& [labels, value] : gauge)
    text += fmt::format("jeheap_{}{} {:.0f}\n", name, labels.empty() ? "" : '{' + labels + '}', value);
}

/// The largest rows of some tables, with the widths of their intervals.
struct RowGauges {
  void add(const Top& table, const std::string& other_labels, std::string_view name) {
    double rest = table.total.value;
    for (const TopRow& row : table) {
      if (row.self.value <= 0) continue;
      const std::string labels = other_labels + metric_label(name, row.name);
      bytes[labels] += row.self.value;
      error[labels] += std::max(row.self.high - row.self.value, row.self.value - row.self.low);
      rest -= row.self.value;
    }
    if (rest >= 1) bytes[other_labels + metric_label(name, rest_of_rows)] += rest;
  }

  Gauge bytes;
  Gauge error;
};

std::set<std::string> users_keys(const ProfileData& data) {
  std::set<std::string> keys;
  for (const LabelSetId set : data.label_sets.ids()) {
    for (const SampleLabel& label : data.label_sets[set]) {
      if (!is_own_key(data.text(label.key))) keys.emplace(data.text(label.key));
    }
  }
  return keys;
}

}  // namespace

std::string to_metrics(const Profile& snapshot) {
  const Top by_site = top(snapshot, {.limit = most_sites, .hide_wrappers = true});
  Gauge parts;
  if (const auto& memory = by_site.memory) {
    for (const auto& [part, bytes] : {std::pair{"profiled", memory->profiled},
                                      {"unprofiled", memory->unprofiled},
                                      {"fragmentation", memory->fragmentation},
                                      {"held", memory->held},
                                      {"outside", memory->outside}})
      parts[metric_label("part", part)] = bytes;
  }
  RowGauges sites;
  sites.add(by_site, "", "site");
  RowGauges labels;
  for (const std::string& key : users_keys(data_of(snapshot))) {
    labels.add(top(snapshot, {.by = GroupBy::label, .limit = most_values_of_label, .label_key = key}),
               metric_label("key", key) + ',', "value");
  }
  Gauge warnings;
  for (const Warning& warning : by_site.warning_details) ++warnings[metric_label("code", warning.code)];

  std::string text;
  print_gauge(text, "resident_bytes", "The resident set, in parts that add up to it. Some may be below zero.", parts);
  print_gauge(text, "site_bytes", "Live bytes by the function that allocated them, estimated from samples.",
              sites.bytes);
  print_gauge(text, "site_error_bytes", "How far sampling may have moved jeheap_site_bytes, at 95% confidence.",
              sites.error);
  print_gauge(text, "label_bytes", "Live bytes by each label's value, estimated from samples.", labels.bytes);
  print_gauge(text, "label_error_bytes", "How far sampling may have moved jeheap_label_bytes, at 95% confidence.",
              labels.error);
  print_gauge(text, "sample_interval_bytes", "The mean number of bytes allocated between samples.",
              {{"", static_cast<double>(snapshot.sample_interval())}});
  print_gauge(text, "warnings", "What a report on this heap would warn of.", warnings);
  return text;
}

}  // namespace jeheap::detail
