#include "retention/ownership.hpp"
#include <utility>

namespace jeheap::detail {

Ownership::Ownership(const ObjectGraph& graph)
    : graph_(graph), owners_(graph.objects.slot_count(), in_cycles), parents_(owners_.size(), no_object) {
  order_.reserve(owners_.size());
  for (std::size_t rank = 0; rank < graph.roots().size(); ++rank) {
    const std::size_t first = order_.size();
    for (const Root& root : graph.roots()[rank]) {
      if (claim(root.object, static_cast<std::uint32_t>(first_root + roots_.size()), no_object)) roots_.push_back(root);
    }
    if (static_cast<RootRank>(rank) == RootRank::doubtful)
      spread_doubtfully(first);
    else
      spread(rank > static_cast<std::size_t>(RootRank::doubtful));
  }
  bytes_through_.resize(owners_.size());
  for (auto object = order_.rbegin(); object != order_.rend(); ++object) {
    bytes_through_[*object] += graph.objects.size_of(*object);
    if (parents_[*object] != no_object) bytes_through_[parents_[*object]] += bytes_through_[*object];
  }
  sort_out_lost();
  order_ = std::vector<ObjectId>();
}

// What nothing claims in the end is in cycles, so that also stands for "not claimed yet".
bool Ownership::claim(ObjectId object, std::uint32_t owner, ObjectId parent) {
  if (owners_[object] != in_cycles) return false;
  owners_[object] = owner;
  parents_[object] = parent;
  order_.push_back(object);
  return true;
}

// Breadth first, from all of a rank's roots at once, so that the nearest wins.
void Ownership::spread(bool follows_buffer_ends) {
  for (; next_ < order_.size(); ++next_) {
    const ObjectId object = order_[next_];
    const std::uint32_t owner = std::max<std::uint32_t>(owners_[object], indirect);
    for (const ObjectId target : graph_.edges_of(object)) claim(target, owner, object);
    if (!follows_buffer_ends) continue;
    for (const DoubtfulEdge& end : std::ranges::equal_range(graph_.buffer_ends(), object, {}, &DoubtfulEdge::from))
      claim(end.to, owner, object);
  }
}

void Ownership::spread_doubtfully(std::size_t first) {
  for (const DoubtfulEdge& end : graph_.buffer_ends()) {
    if (owners_[end.from] != in_cycles) claim(end.to, owners_[end.from], end.from);
  }
  spread(true);
  for (const ObjectId object : std::span(order_).subspan(first))
    doubtful_bytes_[owners_[object]] += graph_.objects.size_of(object);
}

void Ownership::sort_out_lost() {
  const auto is_lost = [this](ObjectId object) {
    return owners_[object] == in_cycles && graph_.objects.is_live(object);
  };
  std::vector<bool> is_pointed_to(owners_.size());
  for (ObjectId object = 0; object < owners_.size(); ++object) {
    if (!is_lost(object)) continue;
    for (const ObjectId target : graph_.edges_of(object)) is_pointed_to[target] = true;
  }
  for (ObjectId object = 0; object < owners_.size(); ++object) {
    if (is_lost(object) && !is_pointed_to[object]) claim(object, direct, no_object);
  }
  spread(false);
}

std::uint64_t Ownership::bytes_behind_tags() const {
  const auto is_lost = [this](ObjectId object) { return object != no_object && owners_[object] < first_root; };
  std::vector<ObjectId> pending;
  std::vector<DoubtfulEdge> in_lost_objects;
  for (const DoubtfulEdge& word : graph_.tagged_words()) {
    if (is_lost(word.from))
      in_lost_objects.push_back(word);
    else
      pending.push_back(word.to);
  }
  std::uint64_t bytes = 0;
  for (std::vector<bool> is_counted(owners_.size()); !pending.empty();) {
    const ObjectId object = pending.back();
    pending.pop_back();
    if (!is_lost(object) || is_counted[object]) continue;
    is_counted[object] = true;
    bytes += graph_.objects.size_of(object);
    std::ranges::copy(graph_.edges_of(object), std::back_inserter(pending));
    // Objects were scanned in the order of their ids.
    for (const DoubtfulEdge& word : std::ranges::equal_range(in_lost_objects, object, {}, &DoubtfulEdge::from))
      pending.push_back(word.to);
  }
  return bytes;
}

std::vector<ObjectId> Ownership::path_to_bulk(ObjectId start, std::uint64_t bytes) const {
  constexpr std::size_t longest_path = 8;
  const auto leads_to_most = [&](ObjectId object) { return bytes_through_[object] > bytes / 2; };
  const auto next_after = [&](ObjectId object) {
    const auto edges = graph_.edges_of(object);
    const auto found =
        std::ranges::find_if(edges, [&](ObjectId one) { return parents_[one] == object && leads_to_most(one); });
    return found == edges.end() ? no_object : *found;
  };
  std::vector<ObjectId> path;
  for (ObjectId object = leads_to_most(start) ? start : no_object; object != no_object && path.size() < longest_path;) {
    const ObjectId next = next_after(object);
    // A list or a lopsided tree is the bulk itself, and no way to it.
    const bool is_last = next == no_object;
    const auto is_alike = [&](ObjectId one) {
      return parents_[one] == object && graph_.objects.size_of(one) == graph_.objects.size_of(object);
    };
    if (is_last ? std::ranges::any_of(graph_.edges_of(object), is_alike) : is_alike(next)) break;
    path.push_back(std::exchange(object, next));
  }
  return path;
}

}  // namespace jeheap::detail
