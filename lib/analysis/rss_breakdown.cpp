#include "analysis/rss_breakdown.hpp"

#include <cmath>

#include "model/labels.hpp"
#include "model/sampling.hpp"

namespace jeheap::detail {
namespace {

std::string_view cause_of_gap(const ProfileData& data, const HeapCounts& heap) {
  const double beyond_error = std::abs(heap.gap()) - heap.sampling_error();
  // A dump whose rate is unknown has no error to exceed.
  if (!(beyond_error > 0)) return "sampling_error";
  // The allocator's count and the samples are not taken at one instant.
  if (heap.gap() < 0) return "in_flight";
  if (beyond_error < heap.overhead()) return "overhead";
  if (data.facts.sampling_was_reset) return "reset";
  if (data.facts.sampling_began_late) return "late_activation";
  return trigger_of(data.metadata) == "peak" || trigger_of(data.metadata) == "threshold" ? "in_flight" : "unsampled";
}

}  // namespace

RssBreakdown split_rss(const MemoryUse& use, double profiled) {
  const auto bytes = [](std::uint64_t count) { return static_cast<double>(count); };
  return {.rss = bytes(use.rss),
          .profiled = profiled,
          .unprofiled = bytes(use.allocated) - profiled,
          .fragmentation = bytes(use.active) - bytes(use.allocated),
          .held = bytes(use.resident) - bytes(use.active),
          .outside = bytes(use.rss) - bytes(use.resident)};
}

RssBreakdown break_down(const ProfileData& data, const MemoryUse& use) {
  const HeapCounts heap(data);
  RssBreakdown parts = split_rss(use, heap.profiled.value);
  parts.unprofiled_cause = cause_of_gap(data, heap);
  return parts;
}

}  // namespace jeheap::detail
