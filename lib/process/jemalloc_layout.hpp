#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// Where jemalloc keeps things on x86-64 and aarch64. tests/live/process_test.cpp checks each figure against jemalloc's
// own headers.
//
// The profiler has a record for each distinct *stack* (prof_gctx_t), one for each *thread* (prof_tdata_t), and one with
// the counts for each pair of them, a *site* (prof_tctx_t). The heap is made of *extents* (edata_t): one large object,
// or a slab of small ones.
namespace jeheap::detail {

struct JemallocLayout {
  std::string_view version;

  std::size_t stack_key;  ///< A pointer to its frames and their number. The frames follow.

  std::size_t site_counters;
  std::size_t site_stack;
  std::size_t site_children;
  std::size_t site_state;
  bool has_weights;  ///< Each count is followed by the same with sampling undone.

  std::size_t thread_children;
  std::size_t thread_sites;  ///< A hash table.
  std::size_t thread_name;
  std::size_t thread_expired;
  bool has_inline_name;

  std::size_t extent_site;
  unsigned state_shift;
  unsigned state_bits;
  unsigned class_shift;
  unsigned free_shift;

  /// The rest is the same in every version.
  static constexpr std::size_t stack_sites = 16;  ///< The root of a tree.
  static constexpr std::size_t site_thread = 0;
  static constexpr std::size_t site_thread_number = 8;
  static constexpr std::size_t thread_number = 8;
  static constexpr std::size_t thread_resets = 16;

  static constexpr std::size_t table_count = 8;
  static constexpr std::size_t table_lg_buckets = 20;
  static constexpr std::size_t table_hash = 24;
  static constexpr std::size_t table_compare = 32;
  static constexpr std::size_t table_cells = 40;
  static constexpr std::size_t table_size = 48;
  static constexpr std::size_t cells_in_bucket = 4;

  static constexpr std::size_t extent_address = 8;
  static constexpr std::size_t extent_bytes = 16;
  static constexpr std::size_t extent_bitmap = 64;
  static constexpr std::size_t extent_birth = 64;
  static constexpr unsigned slab_shift = 12;
  static constexpr unsigned class_bits = 8;
};

/// What follows from the size of a jemalloc's pages. That is chosen when it is built, and may exceed the kernel's.
struct JemallocPages {
  static constexpr unsigned address_bits = 48;

  unsigned shift = 12;

  [[nodiscard]] constexpr std::uint64_t size() const { return std::uint64_t{1} << shift; }
  [[nodiscard]] constexpr std::uint64_t smallest_large() const { return 4 * size(); }
  /// A slab of the smallest objects takes one page, and has the most slots.
  [[nodiscard]] constexpr std::uint64_t most_slots() const { return size() / 8; }
  /// The width of an extent's count of free slots.
  [[nodiscard]] constexpr unsigned free_bits() const { return shift - 2; }
  /// An extent's record, up to the end of its bits for the slots.
  [[nodiscard]] constexpr std::size_t extent_size() const { return JemallocLayout::extent_bitmap + most_slots() / 8; }

  /// The extent map has two levels, each for half of the bits of a page's number.
  [[nodiscard]] constexpr unsigned level_bits() const { return (address_bits - shift) / 2; }
  /// The size of its root, and of each leaf.
  [[nodiscard]] constexpr std::uint64_t level_bytes() const { return std::uint64_t{8} << level_bits(); }
  /// A leaf is for this power of two of bytes.
  [[nodiscard]] constexpr unsigned leaf_shift() const { return shift + level_bits(); }
};

inline constexpr std::array<JemallocPages, 3> known_page_sizes = {{{12}, {16}, {14}}};

// clang-format off
inline constexpr JemallocLayout layout_5_2 = {
    .version = "5.2.1", .stack_key = 72,
    .site_counters = 24, .site_stack = 56, .site_children = 72, .site_state = 92, .has_weights = false,
    .thread_children = 40, .thread_sites = 64, .thread_name = 24, .thread_expired = 33, .has_inline_name = false,
    .extent_site = 72, .state_shift = 16, .state_bits = 2, .class_shift = 18, .free_shift = 26};

inline constexpr JemallocLayout layout_5_3_0 = {
    .version = "5.3.0", .stack_key = 104,
    .site_counters = 32, .site_stack = 96, .site_children = 112, .site_state = 132, .has_weights = true,
    .thread_children = 40, .thread_sites = 64, .thread_name = 24, .thread_expired = 33, .has_inline_name = false,
    .extent_site = 80, .state_shift = 17, .state_bits = 3, .class_shift = 20, .free_shift = 28};

inline constexpr JemallocLayout layout_5_3_1 = {
    .version = "5.3.1", .stack_key = 104,
    .site_counters = 32, .site_stack = 96, .site_children = 112, .site_state = 132, .has_weights = true,
    .thread_children = 24, .thread_sites = 48, .thread_name = 96, .thread_expired = 118, .has_inline_name = true,
    .extent_site = 80, .state_shift = 17, .state_bits = 3, .class_shift = 20, .free_shift = 28};
// clang-format on

}  // namespace jeheap::detail
