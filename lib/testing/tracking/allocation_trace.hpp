#pragma once

#include <atomic>
#include <functional>
#include <map>

#include "base/scoped.hpp"
#include "testing/tracking/stack_table.hpp"

namespace jeheap::detail {

struct Tally {
  std::uint64_t objects = 0;
  std::uint64_t bytes = 0;

  void add(Tally more) { objects += more.objects, bytes += more.bytes; }
};

/// While one lives, the program's allocations and frees are written down in order, for checks that count what has gone
/// again. That takes a lock and 24 bytes for each. Sizes are those that were asked for.
class AllocationTrace : Pinned {
 public:
  AllocationTrace();
  ~AllocationTrace();

  /// All that has been allocated since it began.
  [[nodiscard]] std::map<StackRef, Tally> allocations() const;
  /// What was live of that when its bytes were most, among the stacks that count.
  [[nodiscard]] std::map<StackRef, Tally> at_peak(const std::function<bool(StackRef)>& counts) const;

  static bool is_on() { return open_traces.load(std::memory_order_relaxed) != 0; }
  static void note_allocation(Address object, std::uint64_t size, StackRef stack);
  static void note_release(Address object);

 private:
  static constinit inline std::atomic<int> open_traces = 0;

  std::size_t first_event_;
};

}  // namespace jeheap::detail
