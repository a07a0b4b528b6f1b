#include "retention/object_graph.hpp"

#include "base/fail.hpp"

namespace jeheap::detail {
namespace {

// A vector has the start of its buffer, the end of its elements and the end of the buffer. If the buffer fills its
// slot, the last, or the last two, point to the next object, which would then be given to the wrong variable.
bool is_end_of_vector(const ObjectIndex& objects, std::string_view bytes, std::size_t offset) {
  const auto word = [&](std::ptrdiff_t index) {
    std::uint64_t value = 0;
    if (const std::size_t at = offset + static_cast<std::size_t>(8 * index); at < bytes.size())
      bytes.copy(reinterpret_cast<char*>(&value), sizeof value, at);
    return value;
  };
  const std::uint64_t end = word(0);
  const ObjectId before = objects.at(end - 1);
  if (before == no_object || objects.range_of(before).end != end) return false;
  const std::uint64_t start = objects.range_of(before).start;
  return (word(-2) == start && word(-1) >= start && word(-1) <= end) || (word(-1) == start && word(1) == end);
}

}  // namespace

void ObjectGraph::scan_object(ObjectId object, std::string_view bytes) {
  if (edges_.size() + bytes.size() >= no_object)
    fail(ErrorCode::too_large, "the heap has over four billion pointers, which is more than can be inspected.");
  first_edges_.reserve(objects.slot_count());
  first_edges_.resize(object + std::size_t{1}, static_cast<std::uint32_t>(edges_.size()));
  ObjectId last = no_object;
  objects.find_pointers(bytes, [&](std::size_t /*offset*/, ObjectId target) {
    if (target != object && target != last) edges_.push_back(last = target);
  });
}

void ObjectGraph::scan_roots(std::uint64_t address, std::string_view bytes, RootRank rank, std::uint32_t source) {
  objects.find_pointers(bytes, [&](std::size_t offset, ObjectId target) {
    add_root({address + offset, target, source},
             is_end_of_vector(objects, bytes, offset) ? std::max(rank, RootRank::doubtful) : rank);
  });
}

void ObjectGraph::add_root(Root root, RootRank rank) {
  has_root_.resize(objects.slot_count());
  if (root.object == no_object || has_root_[root.object]) return;
  has_root_[root.object] = rank != RootRank::doubtful;
  roots_.at(static_cast<std::size_t>(rank)).push_back(root);
}

}  // namespace jeheap::detail
