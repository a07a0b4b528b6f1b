#pragma once

#include <map>

#include "base/intern.hpp"
#include "process/target_heap.hpp"

namespace jeheap::detail {

/// Sampled objects, as jemalloc counts them.
struct SampleCounters {
  std::uint64_t objects = 0;
  std::uint64_t bytes = 0;
  /// From 5.3, the same with sampling undone for each object. The objects are in eighths.
  std::uint64_t weighted_objects = 0;
  std::uint64_t weighted_bytes = 0;

  SampleCounters& operator+=(const SampleCounters& other) {
    objects += other.objects, bytes += other.bytes;
    weighted_objects += other.weighted_objects, weighted_bytes += other.weighted_bytes;
    return *this;
  }
};

/// What `prof.dump` would print. process/jemalloc_layout.hpp has the terms.
struct ProfilerTables {
  struct Site {
    std::uint64_t address;
    StackId stack;
    std::uint64_t thread;  ///< jemalloc's number.
    SampleCounters live;
    SampleCounters allocated;
  };
  struct Thread {
    std::uint64_t address;
    std::string name;
  };

  Sequences<StackId, std::uint64_t> stacks;
  std::vector<Site> sites;
  std::map<std::uint64_t, Thread> threads;  ///< By number.
  bool was_reset = false;
  /// The first check that failed, or nothing. A thread was then halfway through a change, or the heap is damaged, or
  /// its layout is not the one that we know. Sites may be missing, but those that are here passed their own checks.
  std::string_view fault;
};

/// The target should be still.
ProfilerTables read_profiler_tables(const Target& target, const HeapRoots& heap);

/// How many stacks there are now. It takes no pause.
std::uint64_t count_stacks(const Target& target, const HeapRoots& heap);

}  // namespace jeheap::detail
