#include "process/process_dump.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "model/sampling.hpp"

namespace jeheap::detail {
namespace {

/// The sum of some sites.
struct SiteSum {
  SampleCounters live;
  SampleCounters allocated;

  void add(const ProfilerTables::Site& site) { live += site.live, allocated += site.allocated; }
};

// From 5.3 jemalloc prints not its samples, but the counts from which a reader's unsampling gives their weighted sum.
RawPair as_printed(const SampleCounters& counters, double interval, bool uses_weights) {
  if (!uses_weights) return {counters.objects, counters.bytes};
  if (counters.weighted_objects == 0 || counters.weighted_bytes == 0) return {};
  const auto weighted_bytes = static_cast<double>(counters.weighted_bytes);
  const double size = weighted_bytes / (static_cast<double>(counters.weighted_objects) / 8);
  const double bytes = std::min(weighted_bytes * (1 - std::exp(-size / interval)), 0x1p63);
  return {static_cast<std::uint64_t>(std::round(bytes / size)), static_cast<std::uint64_t>(std::round(bytes))};
}

std::string format_counts(const Counts& counts) {
  return fmt::format("{}: {} [{}: {}]", counts.live.objects, counts.live.bytes, counts.allocated.objects,
                     counts.allocated.bytes);
}

}  // namespace

void ProcessDump::add(const ProfilerTables& tables, bool uses_weights, const Mender& mend) {
  const auto rate = static_cast<double>(interval);
  const auto printed = [&](const SiteSum& sum) {
    return Counts{as_printed(sum.live, rate, uses_weights), as_printed(sum.allocated, rate, uses_weights)};
  };
  std::vector<ProfilerTables::Site> sites = tables.sites;
  std::ranges::sort(sites, {}, [](const ProfilerTables::Site& site) { return std::pair(site.stack, site.thread); });
  SiteSum whole;
  SiteSum of_stack;
  std::map<std::uint64_t, SiteSum> of_threads;
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const ProfilerTables::Site& site = sites[i];
    if (i == 0 || sites[i - 1].stack != site.stack) {
      const std::span<const std::uint64_t> frames = tables.stacks[site.stack];
      mend(stacks_.emplace_back(Stack{{frames.begin(), frames.end()}, {}, {}}).frames);
      of_stack = {};
    }
    for (SiteSum* sum : {&whole, &of_stack, &of_threads[site.thread]}) sum->add(site);
    stacks_.back().total = printed(of_stack);
    stacks_.back().threads.emplace_back(site.thread, printed({site.live, site.allocated}));
    // Weights can exceed what the plain counts give by mixing sizes too, but hardly where the objects are large.
    constexpr std::uint64_t largest_unrounded = 32 * 1024;
    const SampleCounters& live = site.live;
    has_mixed_sizes_ =
        has_mixed_sizes_ || (!uses_weights && reads_low_for_mixed_sizes({live.objects, live.bytes}, interval));
    has_rounded_sizes_ =
        has_rounded_sizes_ ||
        (uses_weights && live.bytes > largest_unrounded * live.objects &&
         static_cast<double>(live.weighted_bytes) >
             1.01 * unsample(static_cast<double>(live.objects), static_cast<double>(live.bytes), rate).bytes.value);
  }
  for (const auto& [number, thread] : tables.threads) threads_[number] = {thread.name, printed(of_threads[number])};
  const Counts more = printed(whole);
  total_ = {{total_.live.objects + more.live.objects, total_.live.bytes + more.live.bytes},
            {total_.allocated.objects + more.allocated.objects, total_.allocated.bytes + more.allocated.bytes}};
}

Profile ProcessDump::profile() const {
  ProfileBuilder builder;
  ProfileData& data = builder.data;
  data.metadata.source = source;
  data.now.interval = static_cast<double>(interval);
  data.view = view;
  NumberMap<LabelSetId> labels;
  for (const auto& [number, thread] : threads_) labels[number] = builder.thread(number, trim(thread.name));
  StackRecorder recorder(builder);
  recorder.set_interval(data.now.interval);
  for (const Stack& stack : stacks_) {
    recorder.set_addresses(stack.frames);
    for (const auto& [number, counts] : stack.threads) recorder.add_thread(labels[number], counts);
    recorder.finish(stack.total);
  }
  recorder.apply(process.notes);
  MemoryMap map(process.maps);
  place_in_process(data, map, process.notes);
  if (empty()) data.warnings.add("no_samples", {{"file", source}, {"interval", interval}});
  count_first_sample_once(data);
  return to_profile(std::move(data));
}

std::string ProcessDump::text() const {
  std::string text = fmt::format("heap_v2/{}\n  t*: {}\n", interval, format_counts(total_));
  const auto out = std::back_inserter(text);
  for (const auto& [number, thread] : threads_)
    fmt::format_to(out, "  t{}: {}{}{}\n", number, format_counts(thread.total), thread.name.empty() ? "" : " ",
                   printable(thread.name));
  for (const Stack& stack : stacks_) {
    text += '@';
    for (const std::uint64_t address : stack.frames) fmt::format_to(out, " {:#x}", address);
    fmt::format_to(out, "\n  t*: {}\n", format_counts(stack.total));
    for (const auto& [number, counts] : stack.threads)
      fmt::format_to(out, "  t{}: {}\n", number, format_counts(counts));
  }
  return ((text += "\nMAPPED_LIBRARIES:\n") += process.maps) += format_notes(process.notes);
}

}  // namespace jeheap::detail
