#pragma once

#include "process/target_heap.hpp"

// jemalloc's extent map, which leads from each page to the record of its extent. It is the only list of all objects.
namespace jeheap::detail {

struct Extent {
  enum class Use : std::uint8_t {
    slab,
    large,
    dirty,   ///< Free, and still resident.
    unused,  ///< Free and given back, or on its way from one use to another.
  };

  Use use = Use::unused;
  Range pages;
  std::uint64_t record = 0;        ///< The address of jemalloc's record of it.
  std::uint64_t first_object = 0;  ///< A large object may start inside its first page.
  std::uint64_t object_size = 0;
  std::uint32_t slots = 0;
  std::uint32_t free_slots = 0;
  std::string_view free_bits = {};  ///< One for each slot of a slab, in the bytes of the record.
  /// Its counts disagree, as they do for a moment while a thread changes it.
  bool is_in_flux = false;
  /// For a large one, the profiler's record of where it was sampled, or 0. It is stale if the object is in a thread's
  /// cache, and anything at all if jemalloc has the object for itself or is not profiling.
  std::uint64_t site = 0;
  std::uint64_t birth = 0;  ///< When it was sampled, in nanoseconds.
};

Extent parse_extent(std::uint64_t record, std::string_view bytes, const HeapRoots& heap);

/// What one pass over the map learns, apart from the extents.
struct ExtentTotals {
  std::uint64_t extents = 0;
  std::uint64_t faults = 0;  ///< Entries that lead nowhere, or to an extent that is not at their page.
  std::uint64_t objects = 0;
  MemoryUse use;  ///< As jemalloc's statistics would give it, without `rss`.
  /// The pages of the extents by the map alone. They include those of one that was split before its record was read.
  std::vector<Range> spans;
  std::vector<Range> leaves;    ///< Of the map.
  std::vector<Range> metadata;  ///< The blocks that hold jemalloc's own tables, with those leaves and the records.

  /// Each thread may be halfway through a change to a few extents, and a few more may change during an unpaused pass.
  [[nodiscard]] bool is_sound(std::size_t threads) const { return faults <= 4 * threads + extents / 100; }
};

/// Shows `use` each extent, in the order of their addresses.
ExtentTotals walk_extents(const Target& target, const HeapRoots& heap, const std::function<void(const Extent&)>& use);

/// Which slot of the root leads to the leaf at this address; nothing if it is no leaf for such pages.
std::optional<std::uint64_t> index_of_leaf(const Target& target, std::uint64_t leaf, JemallocPages pages);

}  // namespace jeheap::detail
