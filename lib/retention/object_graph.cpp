#include "retention/object_graph.hpp"

#include "base/fail.hpp"

namespace jeheap::detail {

void ObjectGraph::scan_object(ObjectId object, std::string_view bytes) {
  if (edges_.size() + bytes.size() >= no_object)
    fail(ErrorCode::too_large, "the heap has over four billion pointers, which is more than can be inspected.");
  first_edges_.reserve(objects.slot_count());
  first_edges_.resize(object + std::size_t{1}, static_cast<std::uint32_t>(edges_.size()));
  ObjectId last = no_object;
  const auto add_pointer = [&](std::size_t offset, ObjectId target) {
    if (target == object || target == last) return;
    if (objects.is_end_of_buffer(bytes, offset))
      buffer_ends_.push_back({object, target});
    else
      edges_.push_back(last = target);
  };
  objects.find_pointers(bytes, add_pointer, [&](ObjectId target) { add_tagged_word({object, target}); });
}

void ObjectGraph::scan_roots(std::uint64_t address, std::string_view bytes, RootRank rank, std::uint32_t source) {
  const auto add_pointer = [&](std::size_t offset, ObjectId target) {
    if (is_extent_map_key(bytes, offset)) return;
    add_root({address + offset, target, source},
             objects.is_end_of_buffer(bytes, offset) ? std::max(rank, RootRank::doubtful) : rank);
  };
  objects.find_pointers(bytes, add_pointer, [&](ObjectId target) { add_tagged_word({no_object, target}); });
}

void ObjectGraph::add_tagged_word(DoubtfulEdge word) {
  if (tagged_words_.empty() || tagged_words_.back() != word) tagged_words_.push_back(word);
}

void ObjectGraph::add_root(Root root, RootRank rank) {
  has_root_.resize(objects.slot_count());
  if (root.object == no_object) return;
  // A second variable may have the name that the first lacks. A table full of one pointer must not fill our memory.
  constexpr std::size_t most_twins = 100'000;
  if (has_root_[root.object] && (rank != RootRank::global || ++twins_ > most_twins)) return;
  has_root_[root.object] = rank != RootRank::doubtful;
  roots_.at(static_cast<std::size_t>(rank)).push_back(root);
}

}  // namespace jeheap::detail
