#include "process/sample_ages.hpp"

#include "base/clock.hpp"
#include "base/fail.hpp"
#include "process/running_target.hpp"
#include "runtime/setup_problems.hpp"

namespace jeheap::detail {

void SampleAges::read_again(const Target& target, std::span<const std::uint64_t> cached) {
  RecordBatch records;
  for (const std::uint64_t record : candidates_) records.add(record, heap_->layout->extent_site + word_size);
  records.read(target);
  births_.clear();
  is_sorted_ = false;
  for (std::size_t i = 0; i < records.size(); ++i) {
    const Extent extent = parse_extent(records.address(i), records[i], *heap_);
    if (extent.site != 0 && !std::ranges::binary_search(cached, extent.first_object))
      births_.push_back({extent.site, extent.birth, extent.object_size});
  }
}

// They are sorted only now, so as not to lengthen the pause.
std::span<const SampleAges::Birth> SampleAges::births_at(std::uint64_t site) const {
  if (!std::exchange(is_sorted_, true)) std::ranges::sort(births_, {}, &Birth::site);
  return std::ranges::equal_range(births_, site, {}, &Birth::site);
}

Range SampleAges::births(const ProfilerTables& tables) const {
  Range times{~std::uint64_t{0}, 0};
  for (const ProfilerTables::Site& site : tables.sites) {
    for (const Birth& birth : births_at(site.address))
      times = {std::min(times.start, birth.time), std::max(times.end, birth.time)};
  }
  return times;
}

void SampleAges::add_to(MeasuredAges& ages, const ProfilerTables& tables, double interval, std::size_t threads,
                        Range times) const {
  const auto weight = [&](std::uint64_t objects, std::uint64_t bytes) {
    return static_cast<float>(unsample(static_cast<double>(objects), static_cast<double>(bytes), interval).bytes.value);
  };
  std::uint64_t counted = 0;
  std::uint64_t found = 0;
  std::uint64_t excess = 0;
  for (const ProfilerTables::Site& site : tables.sites) {
    const std::span<const Birth> births = births_at(site.address);
    counted += site.live.objects;
    found += births.size();
    excess += Range{site.live.objects, births.size()}.size();
    if (site.live.objects == 0) continue;
    AgeTenths tenths = {};
    std::uint64_t bytes = 0;
    for (const Birth& birth : births) {
      const double part =
          static_cast<double>(Range{times.start, birth.time}.size()) / static_cast<double>(times.size() + 1);
      tenths[static_cast<std::size_t>(std::min(10 * part, 9.0))] += weight(1, birth.bytes);
      bytes += birth.bytes;
    }
    if (births.size() < site.live.objects && bytes < site.live.bytes)
      tenths.back() += weight(site.live.objects - births.size(), site.live.bytes - bytes);
    const std::span<const std::uint64_t> stack = tables.stacks[site.stack];
    ages.sites.push_back({{stack.begin(), stack.end()}, site.thread, tenths});
  }
  // Each thread may be in the middle of a free, and has a few of jemalloc's own objects, whose sites are left over.
  constexpr std::uint64_t strays_of_thread = 4;
  if (excess <= strays_of_thread * threads + counted / 20 && (found != 0 || counted == 0 || candidates_.empty()))
    return;
  ages.problem = make_warning("ages_left_out",
                              {{"cause", "the sampled objects that were found do not match the profiler's counts."}});
}

Range choose_age_span(std::optional<TargetClock> clock, Range births, bool sampling_began_late, MeasuredAges& ages) {
  using Kind = AgeSpan::Kind;
  // With prof_time_resolution:high the clock is that of the calendar, and no machine has been up for thirty years.
  constexpr std::uint64_t calendar = 1'000'000'000'000'000'000;
  if (clock && births.end > calendar) {
    const auto now = static_cast<std::uint64_t>(to_nanoseconds(std::chrono::system_clock::now()));
    clock = TargetClock{now - (clock->now - clock->started), now};
  }
  // A forked child has its parent's samples, which are older than it is.
  const Range times =
      !clock ? births : Range{std::min(births.start, sampling_began_late ? clock->now : clock->started), clock->now};
  ages.span = AgeSpan{times.size() / 1'000'000, !clock                ? Kind::between_samples
                                                : sampling_began_late ? Kind::since_oldest_sample
                                                                      : Kind::whole_life};
  if (clock && times.start + 1'000'000'000 < clock->started) ages.span->kind = Kind::since_oldest_sample;
  return times;
}

MeasuredAges read_own_ages() try {
  const Jemalloc own = require_profiling();
  const std::unique_ptr<Target> target = open_self();
  const TargetModules modules = find_modules(*target);
  const std::vector<TargetHeap> heaps = find_heaps(*target, modules);
  const auto heap = std::ranges::find_if(heaps, [&](const TargetHeap& one) {
    return one.module->has_code_at(reinterpret_cast<std::uint64_t>(own.mallctl));
  });
  if (heap == heaps.end() || heap->extent_map == 0)
    fail(ErrorCode::unsupported, "jemalloc's map of its objects was not found.");
  SampleAges samples(*heap);
  walk_extents(*target, *heap, [&](const Extent& extent) { samples.consider(extent); });
  ProfilerTables tables;
  std::size_t thread_count = 0;
  target->hold_still({}, [&](const std::vector<TargetThread>& threads) {
    thread_count = threads.size();
    samples.read_again(*target,
                       cached_objects(*target, find_thread_caches(*target, threads, thread_local_bytes(modules))));
    tables = read_profiler_tables(*target, *heap);
  });
  MeasuredAges ages;
  const Range times = choose_age_span(target->clock(), samples.births(tables),
                                      tables.was_reset || own.read<bool>("opt.prof_active") == false, ages);
  // Objects that were freed between the two reads are too many, so the counts can check nothing here.
  samples.add_to(ages, tables, static_cast<double>(own.sample_interval()), thread_count + samples.candidate_count(),
                 times);
  return ages.problem ? MeasuredAges{.problem = ages.problem} : ages;
} catch (const Error& error) {
  return {.problem = make_warning("ages_left_out", {{"cause", error.what()}})};
}

}  // namespace jeheap::detail
