#include "analysis/memory_trend.hpp"

#include <algorithm>
#include <functional>

#include "analysis/lifespans.hpp"
#include "analysis/rss_breakdown.hpp"
#include "base/transformed.hpp"

namespace jeheap::detail {
namespace {

double as_bytes(std::uint64_t count) { return static_cast<double>(count); }

/// One dump's figures.
struct Figures : RssBreakdown {
  double variance = 0;  ///< Of `profiled`.
  double file = 0;
  double shared = 0;
  double swap = 0;
  double stacks = 0;
  double shared_by_others = 0;  ///< What the process may yet touch of shared pages that are resident anyway.

  /// What to add to RSS so that only what could be a leak moves it.
  [[nodiscard]] double correction() const { return swap - file + shared_by_others; }
  /// Anonymous mappings, less the pages that the allocator counts as resident though they were never written to.
  [[nodiscard]] double remainder() const { return outside + swap - file - shared - stacks; }
};

std::vector<Figures> figures_of(const Steps& steps, std::span<const Measure> profiled,
                                const SharedHighWater& high_water) {
  const double known_shared = high_water.at(seconds_of(*steps.dumps.front()));
  // Not every dump has its stacks, and those that lack them take their neighbour's.
  const auto surveyed =
      std::ranges::find_if(steps.dumps, [](const SeriesDump* one) { return one->facts.stacks.has_value(); });
  std::uint64_t stacks = surveyed == steps.dumps.end() ? 0 : (*surveyed)->facts.stacks.value_or(0);
  std::vector<Figures> all;
  for (const SeriesDump* dump : steps.dumps) {
    const KernelUse kernel = dump->facts.kernel.value_or(KernelUse());
    const Measure& heap = profiled[all.size()];
    stacks = dump->facts.stacks.value_or(stacks);
    all.push_back({split_rss(dump->metadata.memory.value_or(MemoryUse()), heap.value), heap.variance,
                   as_bytes(kernel.file), as_bytes(kernel.shared), as_bytes(kernel.swap), as_bytes(stacks),
                   std::max(0.0, known_shared - as_bytes(kernel.shared))});
  }
  return all;
}

}  // namespace

SharedHighWater::SharedHighWater(const SeriesProcesses& processes) {
  for (const auto& [key, process] : processes) {
    for (const SeriesDump& dump : process.dumps) {
      if (!dump.facts.kernel) continue;
      double& mark = marks_[seconds_of(dump)];
      mark = std::max(mark, as_bytes(dump.facts.kernel->shared));
    }
  }
  double highest = 0;
  for (auto& [time, mark] : marks_) mark = highest = std::max(highest, mark);
}

double SharedHighWater::at(double seconds) const {
  const auto later = marks_.upper_bound(seconds);
  return later == marks_.begin() ? 0 : std::prev(later)->second;
}

double private_bytes(const SeriesDump& dump) {
  const KernelUse kernel = dump.facts.kernel.value_or(KernelUse());
  return as_bytes(dump.metadata.memory.value_or(MemoryUse()).rss) + as_bytes(kernel.swap) - as_bytes(kernel.file) -
         as_bytes(kernel.shared);
}

MemoryTrend::MemoryTrend(const Steps& steps, std::span<const Measure> profiled, const SharedHighWater& shared)
    : steps_(steps) {
  const std::vector<Figures> figures = figures_of(steps, profiled, shared);
  const auto column = [&](auto figure, bool sampled = false) {
    return transformed(
        figures, [&](const Figures& one) { return Measure{std::invoke(figure, one), sampled ? one.variance : 0}; });
  };
  const double unit = unit_for_least_change(least_memory_change);
  const auto exact = [&](std::string_view name, auto figure) {
    TrendRow row = steps.row(name, column(figure), unit);
    // Taking the first few dumps itself makes a step of nearly the least change.
    if (row.verdict == TrendVerdict::stepped && std::abs(row.change) < 2 * least_memory_change)
      row.verdict = TrendVerdict::steady;
    return row;
  };
  // It shows the values as they were, and is judged with `addition` added to them.
  const auto corrected = [&](std::string_view name, auto figure, auto addition) {
    TrendRow row = exact(name, figure);
    const TrendRow judged =
        exact(name, [&](const Figures& one) { return std::invoke(figure, one) + std::invoke(addition, one); });
    std::tie(row.verdict, row.change, row.too_soon) = std::tie(judged.verdict, judged.change, judged.too_soon);
    return row;
  };

  const double sample = std::max(unit, sample_weight_in(profiled));
  TrendRow unprofiled = steps.row("unprofiled", column(&Figures::unprofiled, true), sample);
  // Each sample that the heap gains adds to the error, so a growing heap's gap wanders.
  const HeapCounts& last = steps.dumps.back()->heap;
  if (std::abs(unprofiled.change) < last.sampling_error() + last.overhead()) unprofiled.verdict = TrendVerdict::steady;
  parts = {corrected("rss", &Figures::rss, &Figures::correction),
           steps.row("profiled", profiled, sample),
           std::move(unprofiled),
           exact("fragmentation", &Figures::fragmentation),
           exact("held", &Figures::held),
           corrected("outside", &Figures::outside, &Figures::correction)};
  allocated = exact("allocated", [](const Figures& one) { return one.profiled + one.unprofiled; });
  judged_rss_ = column([](const Figures& one) { return one.rss + one.correction(); });

  if (!std::ranges::all_of(steps.dumps, [](const SeriesDump* dump) { return dump->facts.kernel.has_value(); })) return;
  kinds = {exact("anonymous", [](const Figures& one) { return std::max(0.0, one.remainder()); }),
           exact("untouched", [](const Figures& one) { return std::min(0.0, one.remainder()); }),
           exact("stacks", &Figures::stacks),
           exact("file", &Figures::file),
           corrected("shared", &Figures::shared, &Figures::shared_by_others),
           exact("swap", &Figures::swap)};
}

double MemoryTrend::growth() const {
  const TrendRow& rss = parts[0];
  const TrendRow& profiled = parts[1];
  const TrendRow& unprofiled = parts[2];
  double heap = profiled.rose() ? profiled.change : 0;
  // The allocator's count has no sampling error. But it takes in what the profiler spends on each sample, and at a fine
  // rate that is more than the sample itself.
  if (allocated.rose())
    heap = unprofiled.rose() ? allocated.change
                             : std::min(allocated.change,
                                        std::max(0.0, profiled.change) + steps_.dumps.back()->heap.sampling_error());
  return std::max(heap, rss.rose() ? rss.change : 0);
}

void MemoryTrend::locate(Growth& growth) const {
  const TrendRow* largest = &allocated;
  const auto consider = [&](const std::vector<TrendRow>& rows, std::initializer_list<std::string_view> names) {
    for (const TrendRow& row : rows) {
      if (std::ranges::count(names, row.name) != 0 && row.change > largest->change) largest = &row;
    }
  };
  // After a spike, another part may have moved further than the heap that accounts for the rise.
  const double in_heap = std::max(allocated.change, growth.site ? growth.site->change : 0);
  if (parts.front().rose() && in_heap < 0.75 * growth.amount) {
    consider(parts, {"fragmentation", "held", kinds.empty() ? "outside" : ""});
    consider(kinds, {"anonymous", "untouched", "stacks", "shared"});
  }
  growth.part = largest->name;
  growth.in_part = largest == &allocated ? in_heap : largest->change;
  if (largest == &allocated) {
    const TrendRow& profiled = parts[1];
    const TrendRow& unprofiled = parts[2];
    growth.part = unprofiled.rose() && unprofiled.change > profiled.change ? unprofiled.name : profiled.name;
  } else if (growth.part == "anonymous" || growth.part == "shared") {
    name_mapping(growth);
  }
}

void MemoryTrend::name_mapping(Growth& growth) const {
  DumpList surveyed = steps_.dumps;
  std::erase_if(surveyed, [](const SeriesDump* dump) { return !dump->facts.stacks; });
  if (surveyed.size() < 2) return;
  const std::map<std::string, MappingUse>& earlier = surveyed.front()->facts.mappings;
  for (const auto& [name, now] : surveyed.back()->facts.mappings) {
    const MappingUse then = earlier.contains(name) ? earlier.at(name) : MappingUse();
    if (as_bytes(now.used) - as_bytes(then.used) <= growth.in_part / 2) continue;
    growth.mapping = name;
    growth.mapping_is_fixed = now.size == then.size;
  }
}

double MemoryTrend::least_visible_leak() const {
  return detail::least_visible_leak(steps_.readings(judged_rss_), unit_for_least_change(least_memory_change));
}

}  // namespace jeheap::detail
