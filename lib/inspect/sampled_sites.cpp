#include "inspect/sampled_sites.hpp"

#include "analysis/rollup.hpp"
#include "model/profile_builder.hpp"
#include "model/sampling.hpp"

namespace jeheap::detail {
namespace {

/// The samples as a profile, and the part of each of its samples.
struct SamplesByPart {
  SamplesByPart(const HeapScan& scan, const Ownership& ownership, const HolderNames& names,
                const ProcessTrailer& trailer) {
    ProfileBuilder builder;
    for (const HeapScan::Profiler& profiler : scan.profilers) {
      NumberMap<StackId> stacks;
      for (const ProfilerTables::Site& site : profiler.tables.sites) {
        const std::span<const std::uint64_t> frames = profiler.tables.stacks[site.stack];
        std::vector<std::uint64_t> stack(frames.begin(), frames.end());
        trailer.mend(stack);
        if (site.live.objects != 0) stacks[site.address] = builder.stack_at(stack);
      }
      const auto interval = static_cast<double>(profiler.interval);
      builder.data.now.interval = std::max(builder.data.now.interval, interval);
      for (const HeapScan::Sample& sample : scan.samples) {
        const auto stack = stacks.find(sample.site);
        if (stack == stacks.end() || !scan.graph.objects.is_live(sample.object)) continue;
        const std::uint32_t part = names.part_of_owner[ownership.owner_of(sample.object)];
        // jemalloc's own objects are never sampled, and what they say of a site is left over from another.
        if (names.parts[part].is_allocators) continue;
        parts.push_back(part);
        builder.add_usage(builder.data.samples.add({stack->second, {}}), Metric::inuse_space,
                          unsample(1, static_cast<double>(scan.graph.objects.size_of(sample.object)), interval));
      }
    }
    MemoryMap map(trailer.description.maps);
    place_in_process(builder.data, map, trailer.description.notes);
    count_first_sample_once(builder.data);
    builder.data.view = trailer.view;
    data = std::move(builder.data);
  }

  ProfileData data;
  std::vector<std::uint32_t> parts;
};

}  // namespace

SampledSites::SampledSites(const HeapScan& scan, const Ownership& ownership, const HolderNames& names,
                           const ProcessTrailer& trailer, const Query& query, Namer& namer, Warnings& warnings)
    : by_part(names.parts.size()) {
  constexpr std::size_t most_sites_of_part = 5;
  SamplesByPart samples(scan, ownership, names, trailer);
  if (samples.parts.empty()) return;
  const Profile named = namer.symbolize(to_profile(std::move(samples.data)), {});
  const ProfileData& data = data_of(named);
  const Query naming{.keep_std = query.keep_std,
                     .full_names = query.full_names,
                     .hide = query.hide,
                     .hide_wrappers = query.hide_wrappers};
  View view(data, naming);
  const Rollup rollup(view, Metric::inuse_space);
  warnings.add_all(warnings_for(view, rollup).details());

  struct Fate {
    Measure lost;
    Measure held;
    std::map<std::uint32_t, double> by_holder;
  };
  // A function may allocate on several lines, and each holder's objects may come from another.
  using Line = std::tuple<std::uint32_t, RowId, StringId, std::uint32_t>;
  std::map<RowId, Fate> fates;
  std::map<Line, Measure> shares;
  std::vector<SiteId> frames;
  for (const SampleId id : data.samples.ids()) {
    if (!view.frames(data.samples[id].stack, frames) || frames.empty()) continue;
    const RowId row = view.row(frames[0]);
    const Frame* const frame = view.sites()[frames[0]].frame;
    const std::uint32_t part = samples.parts[index_of(id)];
    const std::uint32_t holder = names.parts[part].holder;
    const Measure& bytes = data.now[Metric::inuse_space][id];
    shares[{part, row, frame != nullptr ? frame->file : StringId{}, frame != nullptr ? frame->line : 0}] += bytes;
    (holder == HolderNames::lost ? fates[row].lost : fates[row].held) += bytes;
    if (holder != HolderNames::lost) fates[row].by_holder[holder] += bytes.value;
  }
  const double resolution = data.now.resolution(Metric::inuse_space);
  for (const auto& [line, bytes] : shares) {
    const auto& [part, row, file, number] = line;
    by_part[part].push_back(
        {std::string(view.name(row)), std::string(data.text(file)), number, estimate(bytes, resolution)});
  }
  for (std::vector<SiteShare>& of_part : by_part) {
    std::ranges::stable_sort(of_part, std::greater(), [](const SiteShare& one) { return one.bytes.value; });
    of_part.resize(std::min(of_part.size(), most_sites_of_part));
  }
  for (const auto& [row, fate] : fates) {
    const auto most = std::ranges::max_element(fate.by_holder, {}, [](const auto& one) { return one.second; });
    sites.push_back({std::string(view.name(row)), estimate(fate.lost, resolution), estimate(fate.held, resolution),
                     most == fate.by_holder.end() ? "" : names.holders[most->first].name});
  }
  std::ranges::stable_sort(sites, std::greater(),
                           [](const Inspection::Site& one) { return one.lost.value + one.held.value; });
}

}  // namespace jeheap::detail
