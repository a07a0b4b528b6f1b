#pragma once

#include <map>

#include "analysis/steps.hpp"

namespace jeheap::detail {

/// A smaller change in RSS, or in one of the allocator's counts, is what caches and stacks do in any process.
constexpr double least_memory_change = 0x1p21;

/// The most shared memory that any process had resident, up to each moment. A process that touches no more than that
/// may only be mapping pages that others brought in, which costs nothing.
class SharedHighWater {
 public:
  explicit SharedHighWater(const SeriesProcesses& processes);
  [[nodiscard]] double at(double seconds) const;

 private:
  std::map<double, double> marks_;
};

/// The memory that is a process's alone, and that the kernel cannot take back. The dump must record its memory.
double private_bytes(const SeriesDump& dump);

/// RSS and its parts, over one process's dumps.
class MemoryTrend {
 public:
  /// `profiled` is the live heap in each dump, which must record its memory. The steps must outlive it.
  MemoryTrend(const Steps& steps, std::span<const Measure> profiled, const SharedHighWater& shared);

  /// By how much RSS or the live heap rose, whichever is more; 0 if neither did.
  [[nodiscard]] double growth() const;
  /// Fills in where in RSS the growth is.
  void locate(Growth& growth) const;
  [[nodiscard]] double least_visible_leak() const;

  std::vector<TrendRow> parts;  ///< As `TrendProcess::memory`.
  std::vector<TrendRow> kinds;  ///< As `TrendProcess::outside`.
  TrendRow allocated;           ///< The live heap by the allocator's count, which has no sampling error.

 private:
  void name_mapping(Growth& growth) const;

  const Steps& steps_;
  std::vector<Measure> judged_rss_;
};

}  // namespace jeheap::detail
