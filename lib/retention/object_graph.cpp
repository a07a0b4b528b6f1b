#include "retention/object_graph.hpp"

#include "base/fail.hpp"

namespace jeheap::detail {
namespace {

// If a buffer fills its slot, its end is the address of the next object, which would then go to the wrong holder. A
// vector, a deque's iterator and a FILE all keep the start and a position in the buffer within two words of the end.
bool is_end_of_buffer(const ObjectIndex& objects, std::string_view bytes, std::size_t offset) {
  const auto word = [&](std::ptrdiff_t index) {
    std::uint64_t value = 0;
    if (const std::size_t at = offset + static_cast<std::size_t>(8 * index);
        at < bytes.size() && at + 8 <= bytes.size())
      std::memcpy(&value, &bytes[at], sizeof value);
    return value;
  };
  const std::uint64_t end = word(0);
  const std::array around = {word(-2), word(-1), word(1), word(2)};
  // This runs for every pointer, and spares most of them the lookup. Larger objects end where a page does.
  constexpr std::uint64_t largest_small_object = 14U << 10U;
  const auto is_near = [&](std::uint64_t value) { return end - value <= largest_small_object; };
  if (end % 4096 != 0 && std::ranges::count_if(around, is_near) < 2) return false;
  const ObjectId before = objects.at(end - 1);
  if (before == no_object || before == objects.at(end)) return false;
  const std::uint64_t start = objects.range_of(before).start;
  const auto is_position = [&](std::uint64_t value) { return value >= start && value <= end; };
  // A table of objects that were allocated in turn has the starts of several, and is thus told from these.
  return std::ranges::count(around, start) >= 1 && std::ranges::count_if(around, is_position) >= 2;
}

}  // namespace

void ObjectGraph::scan_object(ObjectId object, std::string_view bytes) {
  if (edges_.size() + bytes.size() >= no_object)
    fail(ErrorCode::too_large, "the heap has over four billion pointers, which is more than can be inspected.");
  first_edges_.reserve(objects.slot_count());
  first_edges_.resize(object + std::size_t{1}, static_cast<std::uint32_t>(edges_.size()));
  ObjectId last = no_object;
  objects.find_pointers(bytes, [&](std::size_t offset, ObjectId target) {
    if (target == object || target == last) return;
    if (is_end_of_buffer(objects, bytes, offset))
      buffer_ends_.push_back({object, target});
    else
      edges_.push_back(last = target);
  });
}

void ObjectGraph::scan_roots(std::uint64_t address, std::string_view bytes, RootRank rank, std::uint32_t source) {
  objects.find_pointers(bytes, [&](std::size_t offset, ObjectId target) {
    add_root({address + offset, target, source},
             is_end_of_buffer(objects, bytes, offset) ? std::max(rank, RootRank::doubtful) : rank);
  });
}

void ObjectGraph::add_root(Root root, RootRank rank) {
  has_root_.resize(objects.slot_count());
  if (root.object == no_object || has_root_[root.object]) return;
  has_root_[root.object] = rank != RootRank::doubtful;
  roots_.at(static_cast<std::size_t>(rank)).push_back(root);
}

}  // namespace jeheap::detail
