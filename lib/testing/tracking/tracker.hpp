#pragma once

#include <atomic>
#include <cstddef>

#include "base/scoped.hpp"
#include "runtime/walk_start.hpp"
#include "testing/tracking/allocation_trace.hpp"
#include "testing/tracking/object_table.hpp"

// Records every allocation in the process, from the first, with its stack. lib/testing/interposed has the two ways in
// which it hears of them.
namespace jeheap::detail {

/// The tracker's state for one thread. While a count is above 0, the thread's objects get that standing.
struct ThreadTracking {
  int lasting = 0;
  int ignored = 0;
  int own = 0;
  int checking = 0;  ///< It counts only while `own` does.
  bool is_taking_stack = false;
  bool was_sampled = false;  ///< jemalloc's profiler has just taken a sample of the object that is on its way.
  Address took_shunned = 0;  ///< The address, inverted, of the last object that it got in a shunned slot.
  /// It is inside `realloc`, where an object's content is for a moment in no recorded object.
  std::atomic<bool> is_moving = false;
};
// Any other model of thread-local storage may allocate at its first use.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadTracking thread_tracking;

/// Raises one of those counts while it lives.
class CountWhile : Pinned {
 public:
  // The fences keep the optimiser from moving an allocation across the count, or dropping both changes.
  explicit CountWhile(int& count) : count_(count) { ++count_, std::atomic_signal_fence(std::memory_order_seq_cst); }
  ~CountWhile() { std::atomic_signal_fence(std::memory_order_seq_cst), --count_; }

 private:
  int& count_;
};

inline constinit std::atomic<Epoch> current_epoch = 1;
inline constinit std::atomic<int> open_scopes = 0;

/// How an object came to be.
enum class Arrival : std::uint8_t {
  plain,  ///< From `malloc`, so its size class follows from the size that was asked for.
  other,  ///< From another call that can be made again.
  final,  ///< The program must have this very memory.
};

/// Records the object, and clears all but the first `filled` bytes, since pointers left by an earlier one would hide
/// leaks. `frame` is that of the function that the program called. Returns false if it has kept
/// the memory for itself, because a stale pointer leads there.
bool track_allocation(void* memory, std::size_t asked, std::size_t filled, WalkStart frame, Arrival arrival);

/// For a caller that has just had this from a `malloc` that is not ours, and can ask again. Returns true if the tracker
/// has kept it.
bool withhold_if_shunned(void* memory);

/// Frees such an object, once no pointer leads there.
void give_back_withheld(ObjectSlot slot);

/// Call it before the memory is freed. It returns the record, which is not live if there was none.
[[gnu::always_inline]] inline ObjectRecord track_release(void* memory) {
  const ObjectSlot slot = object_table.slot_at(reinterpret_cast<Address>(memory));
  if (!slot) return {};
  const ObjectRecord record = slot.read();
  slot.write({});
  if (AllocationTrace::is_on() && record.is_programs()) [[unlikely]]
    AllocationTrace::note_release(reinterpret_cast<Address>(memory));
  return record;
}

/// Puts back a record after a `realloc` that left the object as it was.
void track_restoration(void* memory, ObjectRecord record);

/// Has dumps show the objects of scopes, and has the other libraries' `Unprofiled` reach the tracker.
void join_runtime();

}  // namespace jeheap::detail
