#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

// The labels that a process has used. The table only grows, and takes no lock, so it is safe across `fork`. It has no
// pointers, so that a reader in another process can copy parts of it.
namespace jeheap::detail {

/// It is mapped straight from the kernel, and only the pages in use are resident.
struct LabelTable {
  static constexpr std::uint32_t most_keys = 32;
  static constexpr std::uint32_t most_values_of_key = 10'000;
  static constexpr std::uint32_t most_values = 60'000;
  static constexpr std::uint32_t most_sets = 100'000;
  /// A longer key or value is cut, and ends with a hash of the whole.
  static constexpr std::size_t longest_text = 256;

  /// The number of every value that found no room.
  static constexpr std::uint16_t other_value = 0xffff;
  /// The number of every set that found no room. Each key then has `other_value`.
  static constexpr std::uint32_t other_set = most_sets;

  /// A part of `texts`. It is empty in a row that is not in use.
  struct Text {
    std::uint32_t start;
    std::uint32_t size;
  };
  struct Value {
    std::uint64_t hash;  ///< Of the value and the length of its key.
    Text text;
    std::uint32_t key;
  };
  /// For each key, the number of its value, or 0.
  using Set = std::array<std::uint16_t, most_keys>;

  /// The number of the set that is `set` with that label.
  std::uint32_t with(std::uint32_t set, std::string_view key, std::string_view value);

  /// Whether a label has been left out, because its key found no room.
  std::atomic<std::uint32_t> lost_a_key;
  std::array<std::atomic<Text>, most_keys> keys;
  // Row 0 of these two stands for none.
  std::array<Value, most_values> values;
  std::array<Set, most_sets> sets;
  std::array<char, 4U << 20U> texts;

  std::atomic<std::uint32_t> text_size;
  std::atomic<std::uint32_t> value_count;
  std::atomic<std::uint32_t> set_count;
  std::array<std::atomic<std::uint32_t>, most_keys> value_counts;
  // Open hash tables of those rows' numbers. Neither can be more than half full.
  static constexpr unsigned value_index_bits = 17;
  static constexpr unsigned set_index_bits = 18;
  std::array<std::atomic<std::uint32_t>, 1U << value_index_bits> value_index;
  std::array<std::atomic<std::uint32_t>, 1U << set_index_bits> set_index;
  /// Recent answers of `with`. From the top, each has a set's number, a value's, and that of the set which they make.
  static constexpr unsigned recent_bits = 12;
  std::array<std::atomic<std::uint64_t>, 1U << recent_bits> recent;
};

/// The number of this thread's set, in this copy of the runtime. Use `SharedState::thread_labels`. Any other model of
/// thread-local storage may allocate at its first use, which the hook must not.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local std::uint32_t own_thread_labels = 0;

}  // namespace jeheap::detail
