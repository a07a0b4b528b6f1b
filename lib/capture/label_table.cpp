// Adds to the table of labels. A row is filled first, and then published in its index. Of two threads that add the same
// row at once, one wastes its own.

#include "runtime/label_table.hpp"

#include <fmt/format.h>

#include <cstring>
#include <functional>
#include <span>

#include "base/hash.hpp"

namespace jeheap::detail {
namespace {

using LabelRow = std::uint32_t;
using LabelTextRoom = std::array<char, LabelTable::longest_text + 20>;

std::uint64_t hash_of(std::string_view text) { return std::hash<std::string_view>{}(text); }

std::string_view cut_label_text(std::string_view text, LabelTextRoom& room) {
  if (text.size() <= LabelTable::longest_text) return text;
  const auto end = fmt::format_to_n(room.data(), room.size(), "{}...{:016x}", text.substr(0, LabelTable::longest_text),
                                    hash_of(text));
  return {room.data(), end.size};
}

/// Adds `amount` unless that would pass `limit`, and returns the new count, or 0.
std::uint32_t count_up(std::atomic<std::uint32_t>& count, std::uint32_t amount, std::size_t limit) {
  for (std::uint32_t known = count.load(std::memory_order_relaxed); known + amount <= limit;) {
    if (count.compare_exchange_weak(known, known + amount, std::memory_order_relaxed)) return known + amount;
  }
  return 0;
}

LabelTable::Text store_text(LabelTable& table, std::string_view text, std::size_t limit) {
  const auto size = static_cast<std::uint32_t>(text.size());
  const std::uint32_t end = count_up(table.text_size, size, limit);
  if (end == 0) return {};
  text.copy(&table.texts[end - size], size);
  return {end - size, size};
}

std::string_view text_in(const LabelTable& table, LabelTable::Text text) {
  return {&table.texts[text.start], text.size};
}

/// The row that `matches`, or else the one that `add` makes; 0 if that finds no room.
template <typename Matches, typename Add>
LabelRow find_or_add_row(std::span<std::atomic<LabelRow>> index, std::size_t at, Matches matches, Add add) {
  for (LabelRow fresh = 0;; at = (at + 1) % index.size()) {
    LabelRow row = index[at].load(std::memory_order_acquire);
    if (row == 0) {
      if (fresh == 0) fresh = add();
      if (fresh == 0 || index[at].compare_exchange_strong(row, fresh)) return fresh;
    }
    if (matches(row)) return row;
  }
}

/// `most_keys` if it finds no room.
std::uint32_t number_of_key(LabelTable& table, std::string_view key) {
  for (std::uint32_t number = 0; number < LabelTable::most_keys; ++number) {
    LabelTable::Text known = table.keys[number].load(std::memory_order_acquire);
    if (known.size == 0) {
      const LabelTable::Text fresh = store_text(table, key, table.texts.size());
      if (fresh.size == 0) break;
      if (table.keys[number].compare_exchange_strong(known, fresh)) return number;
    }
    if (text_in(table, known) == key) return number;
  }
  table.lost_a_key = 1;
  return LabelTable::most_keys;
}

LabelRow add_value(LabelTable& table, std::uint32_t key, std::string_view value, std::uint64_t hash) {
  // Values leave the end of the texts to the keys.
  constexpr std::size_t room_for_keys = 2 * LabelTable::most_keys * sizeof(LabelTextRoom);
  if (key == LabelTable::most_keys || count_up(table.value_counts[key], 1, LabelTable::most_values_of_key) == 0)
    return 0;
  const LabelTable::Text text = store_text(table, value, table.texts.size() - room_for_keys);
  const LabelRow row = text.size == 0 ? 0 : count_up(table.value_count, 1, LabelTable::most_values - 1);
  if (row != 0) table.values[row] = {hash, text, key};
  return row;
}

LabelRow number_of_set(LabelTable& table, const LabelTable::Set& set) {
  std::array<std::uint64_t, sizeof set / 8> words = {};
  std::memcpy(words.data(), set.data(), sizeof set);
  std::uint64_t hash = 0;
  for (const std::uint64_t word : words) hash = word == 0 ? hash : MixHash{}(hash + word);
  if (hash == 0 && set == LabelTable::Set{}) return 0;
  const LabelRow found = find_or_add_row(
      table.set_index, hash_to_bits(hash, LabelTable::set_index_bits),
      [&](LabelRow row) { return table.sets[row] == set; },
      [&] {
        const LabelRow row = count_up(table.set_count, 1, LabelTable::most_sets - 1);
        if (row != 0) table.sets[row] = set;
        return row;
      });
  return found != 0 ? found : LabelTable::other_set;
}

}  // namespace

std::uint32_t LabelTable::with(std::uint32_t set, std::string_view key, std::string_view value) {
  if (set >= other_set) return other_set;
  LabelTextRoom key_room;
  LabelTextRoom value_room;
  key = cut_label_text(key.empty() ? "label" : key, key_room);
  value = cut_label_text(value, value_room);
  // There are few keys, so one value under several of them makes only a short run in the index.
  const std::uint64_t hash = hash_of(value) + key.size();
  const auto matches = [&](LabelRow row) {
    const Value& known = values[row];
    return known.hash == hash && text_in(*this, known.text) == value &&
           text_in(*this, keys[known.key].load(std::memory_order_acquire)) == key;
  };
  const auto add = [&] { return add_value(*this, number_of_key(*this, key), value, hash); };
  const LabelRow row =
      value.empty() ? 0 : find_or_add_row(value_index, hash_to_bits(hash, value_index_bits), matches, add);
  constexpr unsigned number_bits = 20;
  const std::uint64_t question = std::uint64_t{set} << number_bits | row;
  std::atomic<std::uint64_t>& slot = recent[hash_to_bits(question, recent_bits)];
  if (const std::uint64_t known = slot.load(std::memory_order_acquire); row != 0 && known >> number_bits == question)
    return static_cast<std::uint32_t>(known % (1U << number_bits));

  const std::uint32_t key_number = row != 0 ? values[row].key : number_of_key(*this, key);
  if (key_number == most_keys) return set;
  Set changed = sets[set];
  changed[key_number] = row != 0 || value.empty() ? static_cast<std::uint16_t>(row) : other_value;
  const LabelRow answer = number_of_set(*this, changed);
  slot.store(question << number_bits | answer, std::memory_order_release);
  return answer;
}

}  // namespace jeheap::detail
