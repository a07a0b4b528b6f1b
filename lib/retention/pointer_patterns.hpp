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

/// Such a word counts as a pointer only if it is an object's own address. Otherwise it would hold any large object that
/// lay across it. Multiples of a GiB are the keys in each thread's cache of jemalloc's extent map, and pointers whose
/// lower half was overwritten. On aarch64, a negative number without its top bits is an address among the mappings.
constexpr bool looks_like_number(std::uint64_t word) {
  return word % (std::uint64_t{1} << 30U) == 0 || word >> 48U == 0xffff;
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
