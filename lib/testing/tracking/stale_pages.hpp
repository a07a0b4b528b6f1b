#pragma once

#include <atomic>

#include "base/range.hpp"
#include "testing/tracking/object_table.hpp"

namespace jeheap::detail {

/// The pages to which a search found a pointer, though no object was there. An object that is put there later would
/// seem to be held. A free slot can be shunned by itself, but the page may yet be cut into other slots, or become part
/// of a large object.
class StalePages {
 public:
  void note(Address address, Epoch search);
  /// A search that followed every pointer has noted again all those that still count.
  void forget_before(Epoch search) { oldest_ = search; }
  [[nodiscard]] bool overlap(Range range) const;

 private:
  using Stamp = std::atomic<Epoch>;

  std::atomic<std::atomic<Stamp*>*> leaves_ = nullptr;
  std::atomic<Epoch> oldest_ = 1;
};

inline constinit StalePages stale_pages;

}  // namespace jeheap::detail
