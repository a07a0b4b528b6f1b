#pragma once

#include "testing/search/own_memory.hpp"
#include "testing/search/roots.hpp"
#include "testing/tracking/object_table.hpp"

namespace jeheap::detail {

/// The pointer from outside the heap by which an object was reached.
struct Holding {
  const RootArea* area;
  Address place;
  bool is_doubtful;  ///< The way there leads through what is probably the end of another object.
};

/// One pass over the heap, breadth first from the roots that it is given. Whatever a root reaches before the next call
/// of `spread` ends is that root's. After its construction it does not allocate. The areas must outlive it.
class Marking : Pinned {
 public:
  struct Goal {
    Epoch now;  ///< Later objects are no suspects, as the pass may have gone by their holders before they were born.
    Epoch last_search;
    /// If set, only objects born since the last search and shallow ones are suspects, and the pass ends once it has
    /// them.
    bool is_partial;
    bool shuns;    ///< Whether free slots to which pointers lead are to be shunned.
    bool is_wide;  ///< Whether it also follows packed pointers, and jeheap's own objects. Both are dear and seldom
                   ///< needed.
    std::uint64_t shallow_work = 20'000;  ///< Objects are shallow if they are reached within this much work.
  };

  Marking(Goal goal, const OpenStreams& streams);

  void add_roots(const RootArea& area) { add_roots(area, area.range); }
  void add_roots(const RootArea& area, Range range);
  void add_roots(const RootArea& area, std::span<const Address> words);
  void add_ignored_objects();
  void spread();
  /// Objects that are reached from here on are not shallow.
  void leave_the_shallows() { shallow_until_ = 0; }
  /// Follows the pointers that were put off.
  void finish();

  /// Null if it was not reached.
  [[nodiscard]] const Holding* holding_of(ObjectSlot slot) const;
  /// Whether a word that was taken for a number leads into the object, and may be a tagged pointer.
  [[nodiscard]] bool is_behind_tag(ObjectSlot slot) const {
    const Large* const large = large_at(slot.start());
    return large != nullptr && large->is_behind_tag;
  }
  /// Calls `use(slot, record)` for each live object that was not reached, among the pages that have suspects.
  template <typename Use>
  void for_each_unreached(Use use) const {
    object_table.for_each([this](const PageRecords& page) { return may_have_suspects(page); },
                          [&](ObjectSlot slot, ObjectRecord record) {
                            if (record.born < goal_.now && holding_of(slot) == nullptr) use(slot, record);
                          });
  }
  [[nodiscard]] bool is_suspect(ObjectRecord record) const {
    return record.is_programs() && !record.lost && record.born < goal_.now &&
           (!goal_.is_partial || record.shallow || record.born >= goal_.last_search);
  }
  /// How many objects that are new, or were shallow, it reached only by a doubtful way.
  [[nodiscard]] std::uint64_t newly_doubted() const { return newly_doubted_; }
  /// One for each object, and for each 256 bytes. A unit takes some tens of nanoseconds.
  [[nodiscard]] std::uint64_t work() const { return work_; }

 private:
  /// An object, in one word.
  struct Queued {
    std::uint64_t page : 48;
    std::uint64_t index : 16;
  };
  struct PutOff {
    ObjectSlot slot;
    Holding holding;
  };
  struct Large {
    Range range;
    PageRecords* page;
    bool is_behind_tag = false;
  };

  [[nodiscard]] bool may_have_suspects(const PageRecords& page) const {
    return !goal_.is_partial || page.watched || page.latest_birth >= goal_.last_search;
  }
  [[nodiscard]] bool is_done() const { return goal_.is_partial && suspects_left_ == 0 && work_ >= goal_.shallow_work; }
  [[nodiscard]] Large* large_at(Address address) const;
  /// The live object that holds the address.
  [[nodiscard]] ObjectSlot object_at(Address address) const;
  /// `holding` is an index into `holdings_` plus one, or 0 if the bytes are themselves in `area`.
  void scan(Address start, std::string_view bytes, const RootArea* area, std::uint32_t holding);
  void claim(ObjectSlot slot, std::uint32_t holding);
  std::uint32_t add_holding(Holding holding);

  Goal goal_;
  const OpenStreams& streams_;
  RootArea ignored_objects_{RootKind::ignored_object};
  OwnMemory memory_;
  std::uint32_t slot_count_ = object_table.slot_count();
  Scratch<std::uint32_t> holding_by_slot_{slot_count_};
  Scratch<Holding> holdings_{slot_count_};
  Scratch<Queued> queue_{slot_count_};
  Scratch<PutOff> put_off_{slot_count_};
  Scratch<Large> large_{slot_count_};  ///< Objects of more than a page, by address.
  std::size_t next_in_queue_ = 0;
  Range heap_ = {~Address{0}, 0};
  std::string top_bytes_;
  std::uint64_t suspects_left_ = 0;
  std::uint64_t work_ = 0;
  std::uint64_t newly_doubted_ = 0;
  std::uint64_t shallow_until_ = goal_.shallow_work;
  bool is_finishing_ = false;
};

}  // namespace jeheap::detail
