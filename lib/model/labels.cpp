#include "model/labels.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace jeheap::detail {

std::string_view label_value(const ProfileData& data, LabelSetId set, std::string_view key) {
  for (const SampleLabel& label : data.label_sets[set]) {
    if (data.text(label.key) == key) return data.text(label.value);
  }
  return {};
}

LabelList dump_labels(const ProfileData& data) {
  LabelList labels;
  // A diff has the metadata of its later side, which says nothing of the earlier side's samples.
  if (data.is_diff()) return labels;
  const Metadata& dump = data.metadata;
  if (dump.pid) {
    labels.push_back({std::string(process_key), std::to_string(*dump.pid)});
    labels.push_back({std::string(instance_key),
                      fmt::format("{}{}{:08x}", dump.host, dump.host.empty() ? "" : " ", data.layout >> 32U)});
  }
  for (const auto& [key, value] : dump.labels) {
    if (!dump.pid || key != process_key) labels.push_back({key, value});
  }
  return labels;
}

LabelList labels_of(const ProfileData& data, LabelSetId set, const LabelList& inherited) {
  LabelList labels;
  for (const SampleLabel& label : data.label_sets[set]) {
    labels.push_back({std::string(data.text(label.key)), std::string(data.text(label.value)),
                      std::string(data.text(label.unit)), label.is_number != 0});
  }
  for (const LabelText& label : inherited) {
    if (std::ranges::count(labels, label.key, &LabelText::key) == 0) labels.push_back(label);
  }
  return labels;
}

bool is_of_whole_dumps(const ProfileData& data, std::string_view key) {
  const auto merged = data.dump_keys.find(key);
  return (merged != data.dump_keys.end() && merged->second) ||
         std::ranges::count(dump_labels(data), key, &LabelText::key) != 0;
}

bool is_kept(std::string_view key, std::span<const std::string> dump_keys) {
  return std::ranges::any_of(
      dump_keys, [&](const std::string& kept) { return kept == key || (kept == process_key && key == instance_key); });
}

LabelList labels_to_keep(const ProfileData& data, LabelSetId set, std::span<const std::string> dump_keys) {
  LabelList inherited = dump_labels(data);
  std::erase_if(inherited, [&](const LabelText& label) { return !is_kept(label.key, dump_keys); });
  LabelList labels = labels_of(data, set, inherited);
  // An earlier merge keeps the process unasked, so this one may drop it again.
  std::erase_if(labels, [&](const LabelText& label) {
    return (label.key == process_key || label.key == instance_key) && data.dump_keys.contains(label.key) &&
           !is_kept(label.key, dump_keys);
  });
  return labels;
}

std::optional<std::uint32_t> thread_number(const ProfileData& data, LabelSetId set) {
  if (label_value(data, set, thread_key).empty()) return std::nullopt;
  return static_cast<std::uint32_t>(to_number(label_value(data, set, thread_id_key)).value_or(0));
}

}  // namespace jeheap::detail
