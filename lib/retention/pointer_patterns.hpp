#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "base/range.hpp"

// What counts as a pointer, for `inspect` and the leak checks alike. `range_at(address)` gives the live object that
// holds an address, or an empty range.
namespace jeheap::detail {

inline std::uint64_t word_in(std::string_view bytes, std::size_t offset) {
  std::uint64_t value = 0;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

/// The sixth byte of an address, which is the same for nearly all of a heap.
constexpr char top_byte_of(std::uint64_t address) { return static_cast<char>(address >> 40U); }

/// Calls `use(offset)` for each pointer that is not on a word, as packed records have them. Text and numbers would too
/// often pass for one that is tagged or points into an object, so there only an object's own address counts.
template <typename RangeAt, typename Use>
void find_packed_pointers(std::string_view bytes, std::string_view top_bytes, RangeAt range_at, Use use) {
  constexpr std::size_t top_byte_at = 5;
  for (const char top : top_bytes) {
    for (std::size_t found = bytes.find(top, top_byte_at); found != std::string_view::npos;
         found = bytes.find(top, found + 1)) {
      const std::size_t offset = found - top_byte_at;
      if (offset % 8 == 0 || offset + 8 > bytes.size()) continue;
      if (range_at(word_in(bytes, offset)).start == word_in(bytes, offset)) use(offset);
    }
  }
}

constexpr bool starts_a_gib(std::uint64_t word) { return word % (std::uint64_t{1} << 30U) == 0; }

/// No tagged pointer of x86-64 is one, as the top bit of its address is clear.
constexpr bool is_small_negative(std::uint64_t word) { return word >> 47U == 0x1'ffff; }

/// Whether a word, which without its top bits is `address`, leads into the object at `start` by chance. Some word would
/// do so for most large objects: one in 130,000 random ones leads into any given GiB.
constexpr bool looks_like_number(std::uint64_t word, std::uint64_t address, std::uint64_t start) {
  // On aarch64, a negative number without its top bits is an address among the mappings.
  if (is_small_negative(word)) return address != start;
  constexpr std::uint64_t longest_header = 16U << 10U;
  if (address - start <= longest_header) return false;
  // Two `int`s side by side have this, and so has a stale pointer with an `int` written over it.
  const bool has_small_lower_half = static_cast<std::int16_t>(word) == static_cast<std::int32_t>(word);
  // An empty bin of a thread's cache in jemalloc has three marks of 16 bits, of which the outer two are equal.
  const bool is_empty_bin = static_cast<std::uint16_t>(word) == word >> 32U;
  return word != address || starts_a_gib(word) || has_small_lower_half || is_empty_bin;
}

/// Whether a word that looks like a number may yet be a pointer with a tag. What it leads to is called lost, with a
/// warning.
constexpr bool may_be_tagged(std::uint64_t word, std::uint64_t address) {
  return word != address && !is_small_negative(word);
}

/// Each thread caches the leaves of jemalloc's extent map, in a row of pairs: the start of a GiB and its leaf, or 1 and
/// null. An arena's first object starts a GiB in one process of 512, and the key would hold it.
inline bool is_extent_map_key(std::string_view bytes, std::size_t offset) {
  constexpr std::size_t pair_size = 16;
  constexpr std::size_t shortest_row = 4;
  const auto has_pair_at = [&](std::size_t at) {
    if (at >= bytes.size() || at + pair_size > bytes.size()) return false;
    const std::uint64_t key = word_in(bytes, at);
    const std::uint64_t leaf = word_in(bytes, at + 8);
    return leaf == 0 ? key == 1 : key != 0 && starts_a_gib(key) && leaf > UINT32_MAX && !starts_a_gib(leaf);
  };
  if (!has_pair_at(offset)) return false;
  std::size_t row = 1;
  for (std::size_t at = offset - pair_size; row < shortest_row && has_pair_at(at); at -= pair_size) ++row;
  for (std::size_t at = offset + pair_size; row < shortest_row && has_pair_at(at); at += pair_size) ++row;
  return row == shortest_row;
}

/// If a buffer fills its slot, its end is the address of the next object, which would then go to the wrong holder. A
/// vector, a deque's iterator and a FILE all keep the start and a position in the buffer within two words of the end.
template <typename RangeAt>
bool is_end_of_buffer(std::string_view bytes, std::size_t offset, RangeAt range_at) {
  const auto word = [&](std::ptrdiff_t index) {
    const std::size_t at = offset + static_cast<std::size_t>(8 * index);
    return at < bytes.size() && at + 8 <= bytes.size() ? word_in(bytes, at) : 0;
  };
  const std::uint64_t end = word(0);
  const std::array around = {word(-2), word(-1), word(1), word(2)};
  // This runs for every pointer, and spares most of them the lookup. Larger objects end where a page does.
  constexpr std::uint64_t largest_small_object = 14U << 10U;
  const auto is_near = [&](std::uint64_t value) { return end - value <= largest_small_object; };
  if (end % 4096 != 0 && std::ranges::count_if(around, is_near) < 2) return false;
  const Range before = range_at(end - 1);
  if (before.end != end) return false;
  // A vector that follows another's two ends is itself followed by a position and an end in its own buffer. If
  // the next word is this one again, this may be the other's end, and that word holds the object in any case.
  if (word(1) > end && word(2) > end && word(1) <= word(2) && word(2) <= range_at(end).end) return false;
  const auto is_position = [&](std::uint64_t value) { return value >= before.start && value <= end; };
  // A table of objects that were allocated in turn has the starts of several, and is thus told from these.
  return std::ranges::count(around, before.start) >= 1 && std::ranges::count_if(around, is_position) >= 2;
}

}  // namespace jeheap::detail
