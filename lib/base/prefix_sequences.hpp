#pragma once

#include "base/tables.hpp"

namespace jeheap::detail {

/// Sequences that each store only what follows the start that they share with the one before. jemalloc sorts its
/// stacks, so for those that is a small part. Id 0 is the empty sequence.
template <typename Id, typename Item>
class PrefixSequences {
 public:
  PrefixSequences() { heads_.resize(1); }

  Id add(std::span<const Item> items) {
    const auto count = static_cast<std::uint32_t>(std::ranges::mismatch(items, last_).in1 - items.begin());
    auto donor = static_cast<Id>(size() - 1);
    while (donor != Id{} && shared(donor) >= count) donor = std::as_const(heads_)[donor].donor;
    heads_.add({count, donor});
    last_.resize(items.size());
    std::ranges::copy(items.subspan(count), last_.begin() + count);
    return own_.add(items.subspan(count));
  }

  /// How many items it has from the one before, and the items after those.
  [[nodiscard]] std::size_t shared(Id id) const { return heads_[id].shared; }
  [[nodiscard]] std::span<const Item> own(Id id) const { return own_[id]; }
  [[nodiscard]] std::size_t length(Id id) const { return shared(id) + own(id).size(); }

  /// Starts to load what says where the sequence is, for a caller that will soon want it.
  void prefetch_place(Id id) const { __builtin_prefetch(&heads_[id]), own_.prefetch_place(id); }

  /// Fills `into` with the items from that place on. The sequence must have as many.
  void copy(Id id, std::size_t from, std::span<Item> into) const {
    for (std::size_t end = from + into.size(); end > from; id = heads_[id].donor) {
      const Item* const items = own(id).data();
      for (const std::size_t start = shared(id); end > std::max(from, start); --end)
        into[end - 1 - from] = items[end - 1 - start];
    }
  }

  /// Calls `use(id, items)` for each but the empty one, in order.
  template <typename Use>
  void for_each(Use use) const {
    std::vector<Item> items;
    for (const Id id : ids()) {
      items.resize(shared(id));
      items.insert(items.end(), own(id).begin(), own(id).end());
      if (id != Id{}) use(id, std::span<const Item>(items));
    }
  }

  [[nodiscard]] std::size_t size() const { return own_.size(); }
  [[nodiscard]] auto ids() const { return own_.ids(); }

 private:
  struct Head {
    std::uint32_t shared = 0;
    Id donor = {};  ///< The latest before it that stores the last of the shared items.
  };

  Sequences<Id, Item> own_;
  SharedTable<Id, Head> heads_;
  std::vector<Item> last_;
};

}  // namespace jeheap::detail
