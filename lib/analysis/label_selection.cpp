#include "analysis/label_selection.hpp"

#include <fmt/format.h>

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
  if (query.labels.empty()) return false;
  const auto is_other = [&](const LabelText& label) {
    return query.labels.contains(label.key) && !is_wanted(query, label);
  };
  if (std::ranges::any_of(dump_labels(data), is_other)) return true;
  // A merge has its processes on its samples, and a dump that names none cannot be of the one that is wanted.
  Query of_process;
  const auto [first, last] = query.labels.equal_range(std::string(process_key));
  of_process.labels.insert(first, last);
  return LabelSelection(data, of_process).unknown_name.has_value();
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

  const bool by_process = grouping_key(query) == process_key || query.labels.contains(std::string(process_key));
  // Only a merge of ours gives its processes an instance.
  const std::size_t instances = values_of(instance_key).size();
  const std::size_t processes = instances == 0 ? 0 : std::max(instances, values_of(process_key).size());
  if (by_process && data.now.divisor != 1 && processes > (data.is_diff() ? 2 : 1))
    warnings.push_back(make_warning("share_of_mean", {{"key", process_key}, {"count", data.now.inputs()}}));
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

std::string LabelSelection::known_keys() const {
  std::set<std::string> keys;
  for (const LabelList& labels : labels_) {
    for (const LabelText& label : labels) keys.insert(label.key);
  }
  return keys.empty() ? "It has no labels." : fmt::format("Its labels include: {}.", first_few(keys));
}

void LabelSelection::refuse(std::string_view key, std::string_view value) {
  const std::string_view source = data_.metadata.source.empty() ? std::string_view("profile") : data_.metadata.source;
  const std::set<std::string> values = values_of(key);
  const std::string cause = values.empty()
                                ? make_warning("label_missing", {{"key", key}, {"known", known_keys()}}).message
                                : fmt::format("there is no {} \"{}\". Choose from: {}.", key, value, first_few(values));
  unknown_name.emplace(ErrorCode::invalid_argument, fmt::format("{}: {}", source, cause));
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
  if (key != thread_key && values_of(key).empty())
    warnings.push_back(make_warning("label_missing", {{"key", key}, {"known", known_keys()}}));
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
