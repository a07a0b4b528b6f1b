#pragma once

#include <optional>

#include "model/data.hpp"

// How far a dump's samples can be trusted to stand for the whole heap.
namespace jeheap::detail {

/// jemalloc always samples a process's first allocation, so that one stands for itself alone. This undoes its scaling.
/// At the usual rates, a dump that jeheap did not take keeps jeprof's figures, unless it has no other sample.
void count_first_sample_once(ProfileData& data);

/// The live heap of one dump, by its samples and by the allocator's count.
struct HeapCounts {
  explicit HeapCounts(const ProfileData& data);

  /// What the allocator counts beyond the profile.
  [[nodiscard]] double gap() const { return allocated.value_or(profiled.value) - profiled.value; }
  /// The most that sampling error adds to the gap or takes from it, but for one time in a thousand.
  [[nodiscard]] double sampling_error() const;
  /// The most that the profiler's own memory and the threads' caches usually add.
  [[nodiscard]] double overhead() const;

  double interval = 0;
  double samples = 0;  ///< How many live objects were sampled.
  Measure profiled;
  std::optional<double> allocated;
};

/// Whether `prof.reset` came between two dumps of one process. It drops every sample, and is the only way to change the
/// rate. `lost` is how many of the earlier dump's bytes the later one lacks, site by site.
bool was_reset_between(const HeapCounts& earlier, const HeapCounts& later, double lost);

}  // namespace jeheap::detail
