#include "model/sampling.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace jeheap::detail {
namespace {

constexpr double default_interval = 0x1p19;

// The loader runs libstdc++'s initialiser, which allocates the pool.
bool is_of_exception_pool(const ProfileData& data, StackId stack) {
  const auto module = [&](LocationId id) { return file_name(data.modules[data.locations[id].module].path); };
  const auto called_by_loader = [&](LocationId callee, LocationId caller) {
    return module(callee).starts_with("libstdc++.") && module(caller).starts_with("ld-");
  };
  const std::span<const LocationId> frames = data.stacks[stack];
  return std::ranges::adjacent_find(frames, called_by_loader) != frames.end();
}

}  // namespace

void count_first_sample_once(ProfileData& data) {
  const double interval = data.now.interval;
  if (interval <= 1 || (data.facts.started == 0 && interval <= default_interval && data.samples.size() != 1)) return;
  const Usage scaled = unsample(1, first_sample_bytes, interval);
  for (const SampleId id : data.samples.ids()) {
    // jemalloc rounds the counts that it prints.
    const bool one_such = std::abs(data.now[Metric::inuse_space][id].value / scaled.bytes.value - 1) < 0.02;
    if (!one_such || !is_of_exception_pool(data, data.samples[id].stack)) continue;
    for (const Metric metric : all_metrics) {
      if (data.has(metric)) data.now[metric][id] = {counts_bytes(metric) ? first_sample_bytes : 1};
    }
    return;
  }
}

HeapCounts::HeapCounts(const ProfileData& data) : interval(data.now.interval) {
  if (!data.has(Metric::inuse_space)) return;
  if (data.metadata.memory) allocated = static_cast<double>(data.metadata.memory->allocated);
  for (const SampleId id : data.samples.ids()) {
    const Measure& bytes = data.now[Metric::inuse_space][id];
    profiled += bytes;
    const double objects = data.has(Metric::inuse_objects) ? data.now[Metric::inuse_objects][id].value : 0;
    if (objects > 0 && interval > 0)
      samples += std::max(1.0, objects * sampling_probability(bytes.value / objects, interval));
  }
}

double HeapCounts::sampling_error() const {
  // Seven samples' worth of bytes all go unsampled one time in a thousand.
  constexpr double samples_that_may_be_missed = 7;
  return sure_deviations * std::sqrt(profiled.variance) + samples_that_may_be_missed * interval;
}

double HeapCounts::overhead() const {
  // jemalloc 5.3.0 gives each sampled object a large extent of its own, and counts all of it as allocated.
  constexpr double least_extent = 16 * 1024;
  constexpr double usual_caches = 0x1p21;
  return usual_caches + least_extent * samples;
}

bool was_reset_between(const HeapCounts& earlier, const HeapCounts& later, double lost) {
  if (earlier.interval <= 0 || later.interval <= 0) return false;
  if (earlier.interval != later.interval) return true;
  // Objects that are freed leave the allocator's count too, and those that a reset forgets do not.
  const double forgotten = later.gap() - earlier.gap();
  return earlier.allocated && later.allocated && forgotten > earlier.sampling_error() + later.overhead() &&
         forgotten > earlier.profiled.value / 2 && lost > earlier.profiled.value / 4;
}

}  // namespace jeheap::detail
