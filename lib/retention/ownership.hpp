#pragma once

#include <map>

#include "retention/object_graph.hpp"

namespace jeheap::detail {

/// Gives each live object to the root that is nearest to it, or else says how it is lost.
///
/// Dominators would be the usual answer, but any word that looks like a pointer counts as one here, and a few stray
/// ones leave a large map dominated by nothing. So data that is truly shared goes to just one of its owners.
class Ownership {
 public:
  /// The owners of objects that no root reaches. Those of roots follow.
  enum Lost : std::uint32_t {
    direct,     ///< Nothing points to it.
    indirect,   ///< It is reached from such an object.
    in_cycles,  ///< It is in a ring of lost objects, or hangs from one.
    first_root,
  };

  /// The graph must outlive it. It takes no recursion, so a chain may be of any length.
  explicit Ownership(const ObjectGraph& graph);

  /// For a live object, one of `Lost`, or `first_root` plus an index into `roots()`.
  [[nodiscard]] std::uint32_t owner_of(ObjectId object) const { return owners_[object]; }
  /// Those that own anything.
  [[nodiscard]] const std::vector<Root>& roots() const { return roots_; }
  /// Of an object, and of all that was reached by way of it.
  [[nodiscard]] std::uint64_t bytes_through(ObjectId object) const { return bytes_through_[object]; }
  /// By owner, the bytes that it reaches only through what is probably the end of a buffer. They may well be lost.
  [[nodiscard]] const std::map<std::uint32_t, std::uint64_t>& doubtful_bytes() const { return doubtful_bytes_; }
  /// The lost bytes that would be held if the graph's tagged words were pointers.
  [[nodiscard]] std::uint64_t bytes_behind_tags() const;
  /// From `start` on, the few objects by way of which most of `bytes` were reached.
  [[nodiscard]] std::vector<ObjectId> path_to_bulk(ObjectId start, std::uint64_t bytes) const;

 private:
  bool claim(ObjectId object, std::uint32_t owner, ObjectId parent);
  void spread(bool follows_buffer_ends);
  /// The doubtful roots have claimed the objects in `order_` from `first` on.
  void spread_doubtfully(std::size_t first);
  void sort_out_lost();

  const ObjectGraph& graph_;
  std::vector<Root> roots_;
  std::vector<std::uint32_t> owners_;
  std::vector<ObjectId> parents_;
  std::vector<std::uint64_t> bytes_through_;
  std::map<std::uint32_t, std::uint64_t> doubtful_bytes_;
  std::vector<ObjectId> order_;  ///< Of claiming, while that goes on.
  std::size_t next_ = 0;         ///< The first there whose pointers have not been followed.
};

}  // namespace jeheap::detail
