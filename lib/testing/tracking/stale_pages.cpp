#include "testing/tracking/stale_pages.hpp"

#include "testing/tracking/table_memory.hpp"

namespace jeheap::detail {

void StalePages::note(Address address, Epoch search) {
  table_at(table_at(leaves_, leaf_count)[leaf_of(address)], pages_in_leaf)[page_in_leaf(address)].store(
      search, std::memory_order_relaxed);
}

bool StalePages::overlap(Range range) const {
  const std::atomic<Stamp*>* const leaves = leaves_.load(std::memory_order_acquire);
  const Epoch oldest = oldest_.load(std::memory_order_relaxed);
  for (Address page = range.start / page_size * page_size; leaves != nullptr && page < range.end; page += page_size) {
    const Stamp* const leaf = leaves[leaf_of(page)].load(std::memory_order_acquire);
    if (leaf != nullptr && leaf[page_in_leaf(page)].load(std::memory_order_relaxed) >= oldest) return true;
  }
  return false;
}

}  // namespace jeheap::detail
