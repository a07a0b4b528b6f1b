#include "analysis/label_selection.hpp"

#include <fmt/ranges.h>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace jeheap::detail {
namespace {

bool is_wanted(const Query& query, const LabelText& label) {
  const auto [first, last] = query.labels.equal_range(label.key);
  return std::any_of(first, last, [&](const auto& wanted) { return wanted.second == label.value; });
}

// pprof allows several values for one key.
std::optional<std::string> joined_values(const LabelList& labels, std::string_view key) {
  std::optional<std::string> text;
  for (const LabelText& label : labels) {
    if (label.key == key) text = text ? *text + ", " + label.value : label.value;
  }
  return text;
}

std::string first_few(const std::set<std::string>& names) {
  constexpr std::ptrdiff_t most = 10;
  return fmt::format("{}", fmt::join(names.begin(), std::next(names.begin(), std::min(most, std::ssize(names))), ", "));
}

}  // namespace

std::string_view grouping_key(const Query& query) {
  if (query.by == GroupBy::label && query.label_key.empty())
    fail(ErrorCode::invalid_argument, "to group by a label, name it in Query::label_key.");
  if (query.by == GroupBy::label) return query.label_key;
  return query.by == GroupBy::thread ? thread_key : query.by == GroupBy::process ? process_key : "";
}

bool rules_out_dump(const Query& query, const ProfileData& data) {
  return std::ranges::any_of(query.labels, [&](const auto& wanted) {
    // A dump that names no process cannot be of the one that is wanted.
    if (wanted.first != process_key && !is_of_whole_dumps(data, wanted.first)) return false;
    const LabelList inherited = dump_labels(data);
    for (const LabelSetId set : data.label_sets.ids()) {
      for (const LabelText& label : labels_of(data, set, inherited)) {
        if (label.key == wanted.first && is_wanted(query, label)) return false;
      }
    }
    return true;
  });
}

LabelSelection::LabelSelection(const ProfileData& data, const Query& query)
    : data_(data), query_(query), kept_(data.label_sets.size(), true) {
  if (!filters_by_label(query) && grouping_key(query).empty()) return;
  const LabelList inherited = dump_labels(data);
  for (const LabelSetId set : data.label_sets.ids()) labels_.add(labels_of(data, set, inherited));

  std::string_view number = query.thread;
  consume(number, "t");
  const auto is_the_thread = [&](const LabelText& label) {
    return (label.key == thread_key && label.value == query.thread) ||
           (label.key == thread_id_key && to_number(number) && to_number(label.value) == to_number(number));
  };
  if (!query.thread.empty() && !keep_only(is_the_thread)) refuse(thread_key, query.thread);
  for (auto wanted = query.labels.begin(); wanted != query.labels.end();
       wanted = query.labels.upper_bound(wanted->first))
    select_label(wanted->first);
  if (!grouping_key(query).empty()) prepare_rows(grouping_key(query));

  for (const auto& [key, kept] : data.dump_keys) {
    if (kept && (key == grouping_key(query) || query.labels.contains(key))) warn_if_shares(key);
  }
}

// A mean is divided by all of its dumps, so the part with one value of a label of whole dumps is less than their size.
void LabelSelection::warn_if_shares(std::string_view key) {
  for (const Side* side : {&data_.now, &data_.base}) {
    Table<LabelSetId, bool> used(labels_.size());
    for (const auto& column : side->columns) {
      for (const SampleId sample : column.ids()) {
        if (column[sample].value != 0) used[data_.samples[sample].labels] = true;
      }
    }
    std::set<std::string> rows;
    bool drops_some = false;
    for (const LabelSetId set : used.ids()) {
      if (!used[set]) continue;
      if (key == grouping_key(query_)) rows.insert(row_name(set));
      drops_some = drops_some || std::ranges::none_of(labels_[set], [&](const LabelText& label) {
                     return label.key == key && is_wanted(query_, label);
                   });
    }
    if (side->divisor != 1 && (rows.size() > 1 || (drops_some && query_.labels.contains(std::string(key)))))
      return warnings.push_back(make_warning("share_of_mean", {{"key", key}}));
  }
}

// Drops the sets that have no matching label, and returns whether any has one.
template <typename Matches>
bool LabelSelection::keep_only(Matches matches) {
  bool found = false;
  for (const LabelSetId set : labels_.ids()) {
    const bool has_match = std::ranges::any_of(labels_[set], matches);
    kept_[set] = kept_[set] && has_match;
    found = found || has_match;
  }
  return found;
}

std::set<std::string> LabelSelection::values_of(std::string_view key) const {
  std::set<std::string> values;
  for (const LabelList& labels : labels_) {
    if (const auto value = joined_values(labels, key)) values.insert(*value);
  }
  return values;
}

Warning LabelSelection::explain_absence(std::string_view key) const {
  if (data_.dump_keys.contains(key)) return make_warning("label_not_kept", {{"key", key}});
  std::set<std::string> keys;
  for (const auto& [dump_key, kept] : data_.dump_keys) keys.insert(dump_key);
  for (const LabelList& labels : labels_) {
    for (const LabelText& label : labels) keys.insert(label.key);
  }
  return make_warning("label_missing", {{"key", key}, {"known", keys.empty() ? "none" : first_few(keys)}});
}

void LabelSelection::refuse(std::string_view key, std::string_view value) {
  const std::string& source = data_.metadata.source;
  const std::set<std::string> values = values_of(key);
  const std::string cause = values.empty()
                                ? explain_absence(key).message
                                : fmt::format("there is no {} \"{}\". Choose from: {}.", key, value, first_few(values));
  unknown_name.emplace(ErrorCode::invalid_argument, source.empty() ? cause : source + ": " + cause);
}

void LabelSelection::select_label(const std::string& key) {
  if (keep_only([&](const LabelText& label) { return label.key == key && is_wanted(query_, label); })) return;
  const std::string& value = query_.labels.find(key)->second;
  const std::set<std::string> values = values_of(key);
  if (values.empty() || key == process_key) return refuse(key, value);
  // A value that holds little may well have no sample.
  warnings.push_back(
      make_warning("label_value_missing", {{"key", key}, {"value", value}, {"known", first_few(values)}}));
}

void LabelSelection::prepare_rows(std::string_view key) {
  if (key != thread_key && values_of(key).empty()) warnings.push_back(explain_absence(key));
  if (key != process_key) return;
  for (const LabelList& labels : labels_)
    instances_[joined_values(labels, key).value_or("")].insert(joined_values(labels, instance_key).value_or(""));
}

std::string LabelSelection::row_name(LabelSetId set) const {
  const std::string_view key = grouping_key(query_);
  const std::optional<std::string> value = joined_values(labels_[set], key);
  if (!value)
    return fmt::format(key == thread_key || key == process_key ? fmt::runtime("(unknown {})") : fmt::runtime("(no {})"),
                       key);
  const auto same_pid = instances_.find(*value);
  if (same_pid == instances_.end() || same_pid->second.size() == 1) return value->empty() ? "(empty)" : *value;
  return fmt::format("{} ({})", *value, joined_values(labels_[set], instance_key).value_or("unknown host"));
}

}  // namespace jeheap::detail
