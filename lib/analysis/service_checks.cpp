#include "analysis/service_checks.hpp"

#include <algorithm>

#include "analysis/memory_trend.hpp"

namespace jeheap::detail {
namespace {

/// When a parent's dumps listed a child.
struct Sighting {
  std::string name;
  double first = 0;
  double last = 0;
};

std::map<std::uint64_t, Sighting> children_of(const SeriesProcess& parent) {
  std::map<std::uint64_t, Sighting> children;
  for (const SeriesDump* dump : parent.in_order()) {
    const double time = seconds_of(*dump);
    for (const auto& [pid, name] : dump->facts.children) {
      Sighting& child = children.try_emplace(pid, Sighting{name, time}).first->second;
      child = {name, child.first, time};
    }
  }
  return children;
}

}  // namespace

bool find_unseen_processes(const SeriesProcesses& processes, const Lifespans& spans, Warnings& warnings) {
  std::map<std::pair<std::uint64_t, std::string>, Lifespans::Span> latest;  // By pid and host.
  for (const auto& [key, process] : processes) {
    Lifespans::Span& known = latest[{key.first, process.dumps.front().metadata.host}];
    if (spans[process].last > known.last) known = spans[process];
  }
  constexpr std::size_t most_named = 5;
  std::size_t unseen = 0;
  for (const auto& [key, parent] : processes) {
    for (const auto& [pid, child] : children_of(parent)) {
      const auto dumped = latest.find({pid, parent.dumps.front().metadata.host});
      const bool never = dumped == latest.end();
      // A child that starts just after one of its parent's dumps takes its own first just after the next.
      const bool silent = never ? child.last - child.first > 1.5 * spans[parent].pace
                                : !dumped->second.exited &&
                                      child.last - dumped->second.last > Lifespans::silent_gaps * dumped->second.pace;
      if (!silent || ++unseen > most_named) continue;
      warnings.add(make_warning(never ? WarningCode("process_without_dumps") : WarningCode("process_stopped_dumping"),
                                {{"name", child.name}, {"pid", pid}, {"series", parent.label()}}),
                   Warnings::no_limit);
    }
  }
  return unseen != 0;
}

double find_piling_processes(const SeriesProcesses& processes, const Lifespans& spans, Warnings& warnings) {
  const auto longest = std::ranges::max_element(processes, {}, [](const auto& one) { return one.second.dumps.size(); });
  std::vector<Reading> sums;
  for (const SeriesDump* dump : longest->second.in_order()) {
    if (dump->is_in_step() && dump->facts.timed) sums.push_back({seconds_of(*dump)});
  }
  // The others' first dumps may come a moment after this one's, and its last may come after they have exited.
  if (sums.size() < enough_dumps + 2 || sums[1].time >= sums[sums.size() - 2].time) return 0;
  sums = {sums.begin() + 1, sums.end() - 1};
  std::size_t before = 0;
  std::size_t after = 0;
  for (const auto& [key, process] : processes) {
    const SeriesDump& first = *process.in_order().front();
    const Lifespans::Span& span = spans[process];
    if (!first.metadata.memory || !first.facts.timed) continue;
    // Each counts at the size that it started with, so that only their number can move the sum.
    const auto is_running = [&](const Reading& at) {
      return at.time >= span.first && (at.time <= span.last || (!span.exited && !span.long_ended));
    };
    for (Reading& sum : sums) sum.value += is_running(sum) ? private_bytes(first) : 0;
    before += is_running(sums.front()) ? 1 : 0;
    after += is_running(sums.back()) ? 1 : 0;
  }
  // Processes come and go by chance as samples do, so each is one unit.
  const double unit = sums.back().value / static_cast<double>(std::max<std::size_t>(after, 1));
  const Judgement found = judge_trend(sums, std::max(unit, unit_for_least_change(least_memory_change)));
  if (found.verdict != TrendVerdict::growing || after <= before) return 0;
  warnings.add(make_warning("processes_pile_up", {{"before", before}, {"after", after}, {"bytes", found.change}}),
               Warnings::no_limit);
  return found.change;
}

}  // namespace jeheap::detail
