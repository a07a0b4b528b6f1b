#include "runtime/label_reading.hpp"

#include <cstring>

namespace jeheap::detail {
namespace {

constexpr std::string_view other_values = "(other values)";

}  // namespace

LabelReader::LabelReader(const LabelTable& own)
    : copy_([&own](std::size_t offset, std::span<char> into) {
        std::memcpy(into.data(), reinterpret_cast<const char*>(&own) + offset, into.size());
      }) {}

template <typename Row>
Row LabelReader::row_at(std::size_t offset, std::size_t index) const {
  Row row = {};
  copy_(offset + index * sizeof row, {reinterpret_cast<char*>(&row), sizeof row});
  return row;
}

void LabelReader::for_each_label(std::uint32_t set, const Use& use) const {
  using Room = std::array<char, 2 * LabelTable::longest_text>;
  const auto read_text = [&](LabelTable::Text text, Room& room) {
    if (text.size > room.size() || text.start > sizeof(LabelTable::texts) - text.size) return std::string_view();
    copy_(offsetof(LabelTable, texts) + text.start, {room.data(), text.size});
    return std::string_view(room.data(), text.size);
  };
  LabelTable::Set values = {};
  if (set < LabelTable::most_sets)
    values = row_at<LabelTable::Set>(offsetof(LabelTable, sets), set);
  else
    values.fill(LabelTable::other_value);
  for (std::size_t key = 0; key < values.size(); ++key) {
    if (values[key] == 0) continue;
    Room key_room = {};
    Room value_room = {};
    const std::string_view name = read_text(row_at<LabelTable::Text>(offsetof(LabelTable, keys), key), key_room);
    if (name.empty()) continue;
    use(name, values[key] < LabelTable::most_values
                  ? read_text(row_at<LabelTable::Value>(offsetof(LabelTable, values), values[key]).text, value_room)
                  : other_values);
  }
}

void LabelReader::describe(const std::set<std::uint32_t>& sets, DumpNotes& notes) const {
  std::set<std::string> full_keys;
  for (const std::uint32_t set : sets) {
    for_each_label(set, [&](std::string_view key, std::string_view value) {
      notes.label_sets[set].emplace(key, value);
      if (value == other_values) full_keys.emplace(key);
    });
  }
  for (const std::string& key : full_keys)
    notes.warnings.push_back(make_warning("label_values_merged", {{"key", key}}));
  if (row_at<std::uint32_t>(offsetof(LabelTable, lost_a_key)) != 0)
    notes.warnings.push_back(make_warning("labels_left_out", {{"cause", "the process has used more than 32 keys."}}));
}

}  // namespace jeheap::detail
