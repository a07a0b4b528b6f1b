#pragma once

#include <functional>
#include <memory>

#include "testing/search/caller.hpp"
#include "testing/search/marking.hpp"

// Tells lost objects from held ones, in up to three passes. Each is made only if the last has left a suspect:
//
// 1. from the variables and this thread's stack, which settles nearly every test and disturbs no thread;
// 2. also from all other memory, and from the stacks of the threads that wait in the kernel;
// 3. the same with all threads stopped, and from their registers too.
//
// Only one thread may search at a time, and what it allocates meanwhile must count as jeheap's own.
namespace jeheap::detail {

struct SearchOptions {
  /// On a large heap, most searches may then look only for new objects and shallow ones.
  bool may_be_partial = false;
  /// Whether the program's next allocations are kept from the addresses that stale pointers have.
  bool shuns = false;
};

class Search : Pinned {
 public:
  /// Adds what is newly lost to the list below. Throws `Error` if it cannot tell.
  Search(const CallerState& caller, SearchOptions options);

  /// Null if the object is lost, is newer than the search, or was not looked for.
  [[nodiscard]] const Holding* holding_of(ObjectSlot slot) const { return marking_->holding_of(slot); }
  [[nodiscard]] bool was_partial() const { return goal_.is_partial; }
  /// How many objects have come to be held by nothing but what may be the end of a buffer.
  [[nodiscard]] std::uint64_t newly_doubted() const { return newly_doubted_; }
  [[nodiscard]] const OpenStreams& streams() const { return streams_; }

 private:
  void start_pass();
  void mark_from_variables();
  void mark_narrowly();
  void mark_widely(const WiderRoots& roots, bool is_last_pass);
  void add_thread(const WiderRoots& roots, std::size_t index, bool is_last_pass);
  void mark_with_threads_stopped();
  [[nodiscard]] std::size_t count_suspects() const;
  void sweep() const;

  CallerState caller_;
  Marking::Goal goal_;
  OpenStreams streams_;
  std::vector<RootArea> variables_ = find_variables();
  RootArea own_stack_{RootKind::own_stack};
  RootArea other_threads_{RootKind::other_thread};
  RootArea epoll_{RootKind::epoll};
  std::uint64_t newly_doubted_ = 0;
  std::unique_ptr<WiderRoots> wider_;
  std::unique_ptr<Marking> marking_;
};

/// How many objects all searches so far have found lost.
std::size_t lost_count();

/// Whether the search that found the object lost saw a word that leads deep into it, and may be a tagged pointer.
bool may_be_held_by_tag(ObjectSlot lost);

/// Shows `use` the lost objects from that count on, unless they have been freed after all. Their records are as when
/// found.
void for_each_lost(std::size_t from, const std::function<void(ObjectSlot, ObjectRecord)>& use);

}  // namespace jeheap::detail
