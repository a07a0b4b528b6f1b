#pragma once

#include "process/extents.hpp"
#include "process/profiler_tables.hpp"
#include "process/thread_caches.hpp"

namespace jeheap::detail {

/// Finds when one heap's live samples were allocated. A walk of the whole heap would make the pause long, so that is
/// done first, and only the sampled extents that it found are read again in the pause. Any sample that this misses
/// must have been allocated in between.
class SampleAges {
 public:
  explicit SampleAges(const HeapRoots& heap) : heap_(&heap) {}

  /// For each extent of a walk before the pause.
  void consider(const Extent& extent) {
    if (extent.site != 0) candidates_.push_back(extent.record);
  }
  [[nodiscard]] std::size_t candidate_count() const { return candidates_.size(); }

  /// In the pause. `cached` is what `cached_objects` gave.
  void read_again(const Target& target, std::span<const std::uint64_t> cached);

  /// Adds the ages of the sites, or else sets the problem. `threads` is how many the process has.
  void add_to(MeasuredAges& ages, const ProfilerTables& tables, double interval, std::size_t threads,
              Range times) const;

  /// From the first birth to the last, among those sites' samples.
  [[nodiscard]] Range births(const ProfilerTables& tables) const;

 private:
  struct Birth {
    std::uint64_t site;
    std::uint64_t time;
    std::uint64_t bytes;
  };

  [[nodiscard]] std::span<const Birth> births_at(std::uint64_t site) const;

  const HeapRoots* heap_;
  std::vector<std::uint64_t> candidates_;
  mutable std::vector<Birth> births_;
  mutable bool is_sorted_ = false;
};

/// Chooses the times that ages are tenths of, on the clock of the births, and sets the span.
Range choose_age_span(std::optional<TargetClock> clock, Range births, bool sampling_began_late, MeasuredAges& ages);

/// Those of this process. No thread is stopped, so objects that come or go meanwhile may count as young.
MeasuredAges read_own_ages();

}  // namespace jeheap::detail
