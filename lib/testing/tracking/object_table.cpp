#include "testing/tracking/object_table.hpp"

#include <bit>

#include "testing/tracking/stale_pages.hpp"
#include "testing/tracking/table_memory.hpp"

namespace jeheap::detail {

// A page changes its size of object only when it has none, so no record is lost here. Two threads may come with objects
// from the same fresh page, and then write the same values.
PageRecords* ObjectTable::lay_out(Address start, std::uint64_t size) {
  std::atomic<Leaf*>& leaf = table_at(leaves_, leaf_count)[leaf_of(start)];
  Leaf& entry = table_at(leaf, pages_in_leaf)[page_in_leaf(start)];
  const auto stride = static_cast<std::uint16_t>(std::min(size, page_size));
  const auto set_shape = [&](PageRecords& page) {
    page.reciprocal = ~std::uint32_t{0} / stride + 1;
    page.first_offset = static_cast<std::uint16_t>(start % page_size % stride);
    page.object_size = size;
    if (size > page_size || !stale_pages.overlap({start, start + 1})) return;
    for (ObjectSlot slot{&page, 0}; slot.index < page.slot_count; ++slot.index) slot.shun();
  };
  // Records that have become too few are abandoned. In powers of two, that wastes no more than the last ones take.
  const auto needed = static_cast<std::uint16_t>(std::bit_ceil((page_size + stride - 1) / stride));
  PageRecords* page = entry;
  if (page == nullptr || page->slot_count < needed) {
    auto* const fresh =
        static_cast<PageRecords*>(take_table_memory(sizeof(PageRecords) + needed * sizeof(ObjectRecord)));
    fresh->page = start / page_size * page_size;
    fresh->slot_count = needed;
    fresh->first_slot = slot_count_.fetch_add(needed);
    if (fresh->first_slot + needed < needed) abort_tracking("the heap has had room for over four billion objects.");
    set_shape(*fresh);
    // It is listed first, or a search could miss an object that another thread has already put in it.
    fresh->next = latest_page_;
    while (!latest_page_.compare_exchange_weak(fresh->next, fresh)) continue;
    if (entry.compare_exchange_strong(page, fresh)) return fresh;
  }
  set_shape(*page);
  return page;
}

}  // namespace jeheap::detail
