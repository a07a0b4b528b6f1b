#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/range.hpp"
#include "retention/pointer_patterns.hpp"

namespace jeheap::detail {

/// A slot of a run. Slots are numbered in the order in which their runs were added.
using ObjectId = std::uint32_t;
constexpr ObjectId no_object = ~ObjectId{0};

/// The live objects of a heap, and which of them an address is in.
class ObjectIndex {
 public:
  /// Slots of one size, side by side: a slab, or one large object.
  struct Run {
    std::uint64_t start;
    std::uint64_t object_size;
    ObjectId first;
    std::uint32_t slots;

    [[nodiscard]] Range range() const { return {start, start + object_size * slots}; }
  };

  /// Only the bits of `pointer_mask` count in a word that may be a pointer.
  explicit ObjectIndex(std::uint64_t pointer_mask) : pointer_mask_(pointer_mask) {}

  /// `free_bits` has one for each slot, or is empty if none is free. No two runs may share a page. Throws `Error`
  /// beyond four billion slots.
  const Run& add_run(std::uint64_t start, std::uint64_t object_size, std::uint32_t slots,
                     std::string_view free_bits = {});
  void remove(ObjectId object) { live_[object] = false; }

  /// The live object that holds the address, or `no_object`.
  [[nodiscard]] ObjectId at(std::uint64_t address) const {
    if (!all_.holds(address)) return no_object;
    const Run* const run = run_at(address);
    if (run == nullptr || !run->range().holds(address)) return no_object;
    const ObjectId object = run->first + (run->slots == 1 ? 0
                                                          : static_cast<std::uint32_t>(address - run->start) /
                                                                static_cast<std::uint32_t>(run->object_size));
    return live_[object] ? object : no_object;
  }

  /// The same for a word that may have a tag.
  [[nodiscard]] ObjectId pointed_to(std::uint64_t word) const {
    const std::uint64_t address = word & pointer_mask_;
    const ObjectId object = at(address);
    return object != no_object && looks_like_number(word, address, range_of(object).start) ? no_object : object;
  }

  /// Calls `use(offset, object)` for each pointer to a live object among the bytes, which start on a word, and
  /// `use_tagged(object)` for each word that is taken for a number but may be a tagged pointer.
  template <typename Use, typename UseTagged>
  void find_pointers(std::string_view bytes, Use use, UseTagged use_tagged) const;
  template <typename Use>
  void find_pointers(std::string_view bytes, Use use) const {
    find_pointers(bytes, use, [](ObjectId /*object*/) {});
  }

  [[nodiscard]] bool is_live(ObjectId object) const { return live_[object]; }
  [[nodiscard]] std::uint64_t size_of(ObjectId object) const { return runs_[run_of_[object]].object_size; }
  [[nodiscard]] Range range_of(ObjectId object) const {
    const Run& run = runs_[run_of_[object]];
    const std::uint64_t start = run.start + (object - run.first) * run.object_size;
    return {start, start + run.object_size};
  }
  [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }
  [[nodiscard]] std::size_t slot_count() const { return run_of_.size(); }

  /// Whether the word there is probably the end of the object before the one that it points to.
  [[nodiscard]] bool is_end_of_buffer(std::string_view bytes, std::size_t offset) const {
    return detail::is_end_of_buffer(bytes, offset, [this](std::uint64_t address) { return range_at(address); });
  }

 private:
  static constexpr unsigned page_bits = 12;
  static constexpr unsigned leaf_bits = 18;
  /// For each page of a GiB, one more than the index of its run.
  using Leaf = std::array<std::uint32_t, std::size_t{1} << leaf_bits>;

  [[nodiscard]] Range range_at(std::uint64_t address) const {
    const ObjectId object = at(address);
    return object == no_object ? Range{} : range_of(object);
  }

  [[nodiscard]] const Run* run_at(std::uint64_t address) const {
    const Leaf* const leaf = leaves_[address >> (page_bits + leaf_bits)].get();
    const std::uint32_t entry = leaf != nullptr ? (*leaf)[(address >> page_bits) % leaf->size()] : 0;
    if (entry != 0) return &runs_[entry - 1];
    const auto giant = std::ranges::upper_bound(giants_, address, {}, [](const Run& run) { return run.range().end; });
    return giant == giants_.end() ? nullptr : &*giant;
  }

  std::uint64_t pointer_mask_;
  std::vector<Run> runs_;
  std::vector<Run> giants_;  ///< Runs too large to list page by page, by address.
  std::vector<std::unique_ptr<Leaf>> leaves_ =
      std::vector<std::unique_ptr<Leaf>>((pointer_mask_ >> (page_bits + leaf_bits)) + 1);
  std::vector<std::uint32_t> run_of_;
  std::vector<bool> live_;
  Range all_ = {pointer_mask_, 0};
  std::string top_bytes_;  ///< The values of the sixth byte of the objects' addresses.
};

template <typename Use, typename UseTagged>
void ObjectIndex::find_pointers(std::string_view bytes, Use use, UseTagged use_tagged) const {
  for (std::size_t offset = 0; offset + 8 <= bytes.size(); offset += 8) {
    const std::uint64_t word = word_in(bytes, offset);
    const std::uint64_t address = word & pointer_mask_;
    const ObjectId object = at(address);
    if (object == no_object) continue;
    if (!looks_like_number(word, address, range_of(object).start))
      use(offset, object);
    else if (may_be_tagged(word, address))
      use_tagged(object);
  }
  find_packed_pointers(
      bytes, top_bytes_, [this](std::uint64_t address) { return range_at(address); },
      [&](std::size_t offset) { use(offset, at(word_in(bytes, offset))); });
}

}  // namespace jeheap::detail
