#include "process/extents.hpp"

#include <bit>
#include <map>
#include <set>

namespace jeheap::detail {
namespace {

using ExtentLayout = JemallocLayout;

constexpr std::uint64_t block_alignment = 2U << 20U;

// An entry has the size class above the record's address, and flags below it.
constexpr std::uint64_t record_in(std::uint64_t entry) { return entry & 0xffff'ffff'ffc0U; }

constexpr std::uint64_t bits_at(std::uint64_t word, unsigned shift, unsigned width) {
  return word >> shift & ((std::uint64_t{1} << width) - 1);
}

Range pages_in(std::string_view record, JemallocPages pages) {
  const std::uint64_t start = field_at(record, ExtentLayout::extent_address) >> pages.shift << pages.shift;
  return {start, start + (field_at(record, ExtentLayout::extent_bytes) >> pages.shift << pages.shift)};
}

/// The first entry of each run of equal ones in a leaf. With `most`, it may be no leaf, and only so many are tried.
struct LeafEntries {
  LeafEntries(const Target& target, std::uint64_t leaf, JemallocPages pages, std::size_t most = SIZE_MAX) {
    std::uint64_t last = 0;
    std::uint64_t end = 0;
    target.scan({leaf, leaf + pages.level_bytes()}, 0, [&](std::uint64_t start, std::string_view bytes) {
      for (std::size_t at = 0; at < bytes.size() && offsets.size() < most; at += word_size) {
        const std::uint64_t record = record_in(field_at(bytes, at));
        if (record == 0) continue;
        const std::uint64_t offset = (start + at - leaf) / word_size * pages.size();
        const bool goes_on = record == std::exchange(last, record);
        spans.add({goes_on ? end : offset, offset + pages.size()});
        end = offset + pages.size();
        if (goes_on) continue;
        offsets.push_back(offset);
        // A read that fails is slow. The list of mappings may be out of date, so only a trial goes by it.
        const bool is_hopeless = most != SIZE_MAX && target.mapping_at(record) == nullptr;
        records.add(record, is_hopeless ? 0 : pages.extent_size());
      }
    });
    records.read(target);
  }

  std::vector<std::uint64_t> offsets;  ///< Of their pages, from the first that the leaf is for.
  RangeSet spans;                      ///< From the first page of each run to its last, in the same way.
  RecordBatch records;
};

// A block starts with its size, the block before it, and an extent record of the room that is left in it.
void find_metadata(const Target& target, const std::set<std::uint64_t>& hints, std::uint64_t page,
                   ExtentTotals& totals) {
  constexpr std::size_t next_at = 8;
  constexpr std::size_t room_at = 16;
  constexpr std::size_t most_steps = 100'000;
  RangeSet known;
  std::size_t steps = 0;
  for (std::uint64_t start : hints) {
    while (++steps < most_steps && target.mapping_at(start) != nullptr && !known.holds(start)) {
      const std::string head = target.bytes_at(start, room_at + ExtentLayout::extent_bytes + word_size);
      const std::uint64_t room = field_at(head, room_at + ExtentLayout::extent_address);
      const Range block{start, start + field_at(head, 0)};
      if (block.empty() || block.size() % block_alignment != 0 || room <= start || room > block.end ||
          room + field_at(head, room_at + ExtentLayout::extent_bytes) != block.end) {
        start -= block_alignment;
        continue;
      }
      known.add(block);
      totals.metadata.push_back(block);
      totals.use.resident += (room - start + page - 1) / page * page;
      start = field_at(head, next_at);
    }
  }
}

void count_extent(const Extent& extent, const HeapRoots& heap, ExtentTotals& totals) {
  ++totals.extents;
  if (extent.is_in_flux) ++totals.faults;
  if (extent.use != Extent::Use::unused) totals.use.resident += extent.pages.size();
  if (extent.slots == 0) return;
  totals.use.active += extent.pages.size();
  totals.objects += extent.slots - extent.free_slots;
  // Before 5.3.1, a small object that was sampled counts as the large one that it was made into.
  const bool is_promoted = extent.use == Extent::Use::large && heap.layout != &layout_5_3_1;
  totals.use.allocated +=
      (extent.slots - extent.free_slots) * std::max(extent.object_size, is_promoted ? heap.pages.smallest_large() : 0);
}

}  // namespace

Extent parse_extent(std::uint64_t record, std::string_view bytes, const HeapRoots& heap) {
  constexpr std::uint64_t active_state = 0;
  constexpr std::uint64_t dirty_state = 1;
  const JemallocLayout& layout = *heap.layout;
  const std::uint64_t bits = field_at(bytes, 0);
  const std::uint64_t state = bits_at(bits, layout.state_shift, layout.state_bits);
  const std::uint64_t size_class = bits_at(bits, layout.class_shift, ExtentLayout::class_bits);
  Extent extent{.pages = pages_in(bytes, heap.pages),
                .record = record,
                .first_object = field_at(bytes, ExtentLayout::extent_address)};
  if (state == dirty_state) extent.use = Extent::Use::dirty;
  if (state != active_state || size_class >= heap.class_sizes.size() || extent.pages.empty()) return extent;
  extent.object_size = heap.class_sizes[size_class];
  if (bits_at(bits, ExtentLayout::slab_shift, 1) == 0) {
    if (heap.large_padding && extent.object_size >= heap.pages.smallest_large())
      extent.object_size = extent.pages.size() - *heap.large_padding;
    extent.is_in_flux = extent.object_size == 0 || extent.object_size > extent.pages.end - extent.first_object;
    if (extent.is_in_flux) return extent;
    extent.use = Extent::Use::large;
    extent.slots = 1;
    // jemalloc marks an object that was not sampled with 1.
    extent.site = field_at(bytes, layout.extent_site) & ~std::uint64_t{1};
    extent.birth = field_at(bytes, ExtentLayout::extent_birth);
    return extent;
  }
  const std::uint64_t slots = extent.pages.size() / extent.object_size;
  extent.is_in_flux = slots == 0 || slots > heap.pages.most_slots() || extent.first_object != extent.pages.start;
  if (extent.is_in_flux) return extent;
  extent.use = Extent::Use::slab;
  extent.slots = static_cast<std::uint32_t>(slots);
  extent.free_bits = bytes.substr(std::min(ExtentLayout::extent_bitmap, bytes.size()));
  for (std::size_t i = 0; i * 64 < slots; ++i) {
    const std::uint64_t word = field_at(extent.free_bits, i * word_size);
    extent.free_slots +=
        static_cast<std::uint32_t>(std::popcount(slots - i * 64 >= 64 ? word : bits_at(word, 0, slots % 64)));
  }
  extent.is_in_flux = extent.free_slots != bits_at(bits, layout.free_shift, heap.pages.free_bits());
  return extent;
}

ExtentTotals walk_extents(const Target& target, const HeapRoots& heap, const std::function<void(const Extent&)>& use) {
  const std::uint64_t level_bytes = heap.pages.level_bytes();
  ExtentTotals totals;
  std::set<std::uint64_t> hints;
  std::uint64_t last_hint = 0;
  std::uint64_t last_end = 0;
  const auto walk_leaf = [&](std::uint64_t first_page, std::uint64_t leaf) {
    totals.leaves.push_back({leaf, leaf + level_bytes});
    hints.insert(leaf / block_alignment * block_alignment);
    LeafEntries entries(target, leaf, heap.pages);
    for (const Range& span : entries.spans.ranges())
      totals.spans.push_back({first_page + span.start, first_page + span.end});
    for (std::size_t i = 0; i < entries.offsets.size(); ++i) {
      const Extent extent = parse_extent(entries.records.address(i), entries.records[i], heap);
      const std::uint64_t page = first_page + entries.offsets[i];
      // An extent's last page has an entry too, which may be in the next leaf.
      if (!extent.pages.holds(page) || extent.pages.end >> JemallocPages::address_bits != 0 ||
          (extent.pages.start == page && page < last_end)) {
        ++totals.faults;
      } else if (extent.pages.start == page) {
        const std::uint64_t hint = extent.record / block_alignment * block_alignment;
        if (std::exchange(last_hint, hint) != hint) hints.insert(hint);
        last_end = extent.pages.end;
        count_extent(extent, heap, totals);
        use(extent);
      }
    }
  };
  std::set<std::uint64_t> seen;
  target.scan({heap.extent_map, heap.extent_map + level_bytes}, 0, [&](std::uint64_t start, std::string_view bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += word_size) {
      const std::uint64_t leaf = field_at(bytes, at);
      if (leaf == 0) continue;
      // Leaves do not overlap, so a damaged root cannot have more memory read than there is.
      const auto near = seen.upper_bound(leaf - std::min(leaf, level_bytes));
      if (target.mapping_at(leaf) == nullptr || (near != seen.end() && *near < leaf + level_bytes)) {
        totals.faults += level_bytes / word_size;
        continue;
      }
      seen.insert(leaf);
      walk_leaf((start + at - heap.extent_map) / word_size << heap.pages.leaf_shift(), leaf);
    }
  });
  find_metadata(target, hints, heap.pages.size(), totals);
  return totals;
}

std::optional<std::uint64_t> index_of_leaf(const Target& target, std::uint64_t leaf, JemallocPages pages) {
  // The process runs, and the extents at the start of a leaf are its newest, so many of those may have changed.
  constexpr std::size_t entries_tried = 4096;
  // One entry of some other table of pages may fit by chance, and the leak checks keep such a table in the same module.
  constexpr std::size_t enough = 8;
  const LeafEntries entries(target, leaf, pages, entries_tried);
  std::map<std::uint64_t, std::size_t> votes;
  for (std::size_t i = 0; i < entries.offsets.size(); ++i) {
    const Range extent = pages_in(entries.records[i], pages);
    const std::uint64_t index = extent.start >> pages.leaf_shift();
    if (!extent.empty() && extent.start != 0 && extent.end >> JemallocPages::address_bits == 0 &&
        bits_at(extent.start, 0, pages.leaf_shift()) == entries.offsets[i] &&
        ++votes[index] >= std::min(enough, (entries.offsets.size() + 3) / 4))
      return index;
  }
  return std::nullopt;
}

}  // namespace jeheap::detail
