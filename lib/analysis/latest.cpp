#include "analysis/latest.hpp"

#include <algorithm>

#include "analysis/lifespans.hpp"
#include "base/transformed.hpp"

namespace jeheap::detail {

void LatestDumps::add(const Profile& dump) {
  SeriesDump entry(data_of(dump));
  entry.facts.children.clear();
  entry.facts.mappings.clear();
  SeriesProcess& process = add_to_its_process(data_of(dump), std::move(entry), processes_);
  if (!keep_dumps_) return;
  const SeriesDump* const added = &process.dumps.back();
  if (process.whole_dumps.empty() || in_order({process.whole_dumps.begin()->first, added}).back() == added)
    process.whole_dumps = {{added, dump}};
}

std::vector<const SeriesProcess*> LatestDumps::remaining() const {
  const Lifespans spans(processes_);
  std::vector<const SeriesProcess*> found;
  for (const auto& [key, process] : processes_) {
    if (!spans[process].long_ended) found.push_back(&process);
  }
  return found;
}

std::optional<LatestTotal> LatestDumps::total() const {
  // Dumps that name no process may be of many runs.
  const auto is_series = [](const auto& one) { return one.second.dumps.size() > 1 && one.first.first != 0; };
  if (std::ranges::none_of(processes_, is_series)) return std::nullopt;
  LatestTotal total;
  for (const SeriesProcess* process : remaining())
    total = {total.bytes + process->in_order().back()->heap.profiled.value, total.processes + 1};
  return total;
}

std::vector<Profile> LatestDumps::dumps(Warnings& warnings) const {
  auto latest = transformed(remaining(), [](const SeriesProcess* one) { return one->whole_dumps.begin()->second; });
  warn_of_latest(latest, processes_.size(), warnings);
  return latest;
}

void warn_of_latest(const std::vector<Profile>& latest, std::size_t all_processes, Warnings& warnings) {
  std::map<std::uint64_t, std::size_t> families;
  for (const Profile& dump : latest) {
    const Side& side = data_of(dump).now;
    if (side.inputs() == 1) ++families[side.families.begin()->first];
  }
  std::size_t forks = 0;
  for (const auto& [family, count] : families) forks += count > 1 ? count : 0;
  if (forks > 0) warnings.add_always("forks_share", {{"count", forks}});
  if (latest.size() < all_processes) warnings.add_always("ended_processes", {{"count", all_processes - latest.size()}});
}

}  // namespace jeheap::detail
