#pragma once

#include <deque>
#include <ranges>
#include <span>

#include "retention/object_index.hpp"

namespace jeheap::detail {

/// An object goes to a root of a later rank only if none of an earlier one reaches it. A stack often has a copy of a
/// pointer that a global owns, and hardly ever the other way round.
enum class RootRank : std::uint8_t {
  global,
  thread,    ///< Stacks, registers and thread-local storage.
  mapping,   ///< Any other memory.
  doubtful,  ///< It is probably the end of the object before, as a vector or a FILE has it.
  allocator,
};

/// A pointer from outside the heap.
struct Root {
  std::uint64_t place;  ///< Its address.
  ObjectId object;
  std::uint32_t source;  ///< The caller's number for where it was found.
};

/// A word that leads to an object, but is probably no pointer to it.
struct DoubtfulEdge {
  ObjectId from;  ///< `no_object` if the word is outside the heap.
  ObjectId to;

  bool operator==(const DoubtfulEdge&) const = default;
};

/// Which object points to which. It keeps no contents. Add all runs to `objects` first.
class ObjectGraph {
 public:
  explicit ObjectGraph(std::uint64_t pointer_mask) : objects(pointer_mask) {}

  /// Takes in the pointers in all or part of an object. Objects must come in the order of their ids. Throws `Error`
  /// beyond four billion pointers.
  void scan_object(ObjectId object, std::string_view bytes);
  /// Takes in the pointers in memory outside the heap. An object keeps the first root that is found for it, and
  /// of the others only variables.
  void scan_roots(std::uint64_t address, std::string_view bytes, RootRank rank, std::uint32_t source);
  void add_root(Root root, RootRank rank);

  [[nodiscard]] auto edges_of(ObjectId object) const {
    const auto first = [&](std::size_t id) {
      return edges_.begin() + static_cast<std::ptrdiff_t>(id < first_edges_.size() ? first_edges_[id] : edges_.size());
    };
    return std::ranges::subrange(first(object), first(object + std::size_t{1}));
  }
  /// The words in objects that are doubtful in the same way as such a root, in the order of `from`.
  [[nodiscard]] const std::deque<DoubtfulEdge>& buffer_ends() const { return buffer_ends_; }
  /// The words that are taken for numbers but may be tagged pointers, in the order of scanning.
  [[nodiscard]] const std::deque<DoubtfulEdge>& tagged_words() const { return tagged_words_; }
  /// By rank.
  [[nodiscard]] std::span<const std::vector<Root>> roots() const { return roots_; }

  ObjectIndex objects;

 private:
  void add_tagged_word(DoubtfulEdge word);

  std::vector<std::uint32_t> first_edges_;
  std::deque<ObjectId> edges_;  ///< Unlike a vector, it grows without a copy.
  std::deque<DoubtfulEdge> buffer_ends_;
  std::deque<DoubtfulEdge> tagged_words_;
  std::array<std::vector<Root>, static_cast<std::size_t>(RootRank::allocator) + 1> roots_;
  std::vector<bool> has_root_;
  std::size_t twins_ = 0;
};

}  // namespace jeheap::detail
