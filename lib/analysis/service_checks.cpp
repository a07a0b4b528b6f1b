#include "analysis/service_checks.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>

#include "analysis/memory_trend.hpp"
#include "base/text.hpp"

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

bool has_dumps_of(const SeriesProcesses& processes, std::uint64_t pid) {
  const auto next = processes.lower_bound({pid, 0});
  return next != processes.end() && next->first.first == pid;
}

std::set<std::uint64_t> chosen_pids(const Query& query) {
  std::set<std::uint64_t> pids;
  for (const auto& [key, value] : query.labels) {
    if (const auto pid = to_number(value); pid && key == process_key) pids.insert(*pid);
  }
  return pids;
}

// The kernel names a process by the start of its program's name, or of its script's if that was run by its #! line.
bool may_be_called(const SeriesProcess& process, std::string_view name) {
  constexpr std::size_t longest = 15;
  for (const std::string_view word : Split(process.dumps.front().facts.name, ' ')) {
    if (name == file_name(word).substr(0, longest)) return true;
  }
  return name == file_name(process.program).substr(0, longest);
}

bool is_asked_about(const SeriesData& series, std::uint64_t pid, std::string_view name) {
  if (series.is_of_whole_service() || has_dumps_of(series.processes, pid)) return true;
  if (series.chooses_processes()) return chosen_pids(series.query).contains(pid);
  return !series.passed_over.contains(pid) &&
         std::ranges::any_of(series.processes, [&](const auto& one) { return may_be_called(one.second, name); });
}

// Evenly spaced times, no closer than the dumps, between the service's start-up and its shut-down. There are none
// unless there are several processes, and every dump has its time and its memory.
std::vector<double> moments_of(const SeriesProcesses& processes, const Lifespans& spans) {
  constexpr double most_moments = 48;
  double pace = 0;
  for (const auto& [key, process] : processes) {
    const auto is_complete = [](const SeriesDump& dump) { return dump.facts.timed && dump.metadata.memory; };
    if (!std::ranges::all_of(process.dumps, is_complete)) return {};
    pace = std::max(pace, spans[process].pace);
  }
  if (processes.size() < 2 || pace <= 0) return {};
  const double start =
      spans.start() + std::max(2 * pace, std::min(longest_start_up, (spans.end() - spans.start()) / 4));
  const double length = spans.end() - pace - start;
  std::vector<double> moments(static_cast<std::size_t>(std::clamp(length / pace + 1, 1.0, most_moments)), start);
  for (std::size_t i = 1; i < moments.size(); ++i)
    moments[i] += length * static_cast<double>(i) / static_cast<double>(moments.size() - 1);
  return moments;
}

}  // namespace

bool find_unseen_processes(const SeriesData& series, const Lifespans& spans, Warnings& warnings) {
  const SeriesProcesses& processes = series.processes;
  const DumpFacts& known_to_run = series.missed_by_run;
  bool any_unprofiled = false;
  for (const auto& [pid, process] : known_to_run.unprofiled) {
    if (!is_asked_about(series, pid, process.name)) continue;
    any_unprofiled = true;
    warnings.add_always("process_not_profiled", {{"name", process.name}, {"pid", pid}, {"cause", process.cause}});
  }
  for (const std::uint64_t pid : chosen_pids(series.query)) {
    // A merge has no pid of its own, and may hold any process.
    if (has_dumps_of(processes, pid) || has_dumps_of(processes, 0) || known_to_run.unprofiled.contains(pid)) continue;
    any_unprofiled = true;
    warnings.add_always("process_not_found", {{"pid", pid}});
  }
  if (known_to_run.dropped_processes != 0 && !series.chooses_processes()) {
    warnings.add_always("dumps_dropped", {{"count", known_to_run.dropped_processes}});
    return true;
  }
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
      if (never && known_to_run.dropped_quiet_processes != 0) continue;
      // A child that starts just after one of its parent's dumps takes its own first just after the next.
      const bool silent = never ? child.last - child.first > 1.5 * spans[parent].pace
                                : !dumped->second.exited &&
                                      child.last - dumped->second.last > Lifespans::silent_gaps * dumped->second.pace;
      if (!silent || known_to_run.unprofiled.contains(pid) || !is_asked_about(series, pid, child.name)) continue;
      if (++unseen > most_named) continue;
      warnings.add_always(never ? WarningCode("process_without_dumps") : WarningCode("process_stopped_dumping"),
                          {{"name", child.name}, {"pid", pid}, {"series", parent.label()}});
    }
  }
  return unseen != 0 || any_unprofiled;
}

bool has_marked_gap(const SeriesData& series, const Lifespans& spans) {
  if (find_warning(series.warnings.details(), "run_incomplete") == nullptr) return false;
  // The mark does not say which process went on, but it was none that has left a dump at its exit.
  return !series.chooses_processes() ||
         !std::ranges::all_of(series.processes, [&](const auto& one) { return spans[one.second].exited; });
}

bool find_early_end(const SeriesProcesses& processes, const Lifespans& spans, double watched_until,
                    Warnings& warnings) {
  const double silence = watched_until - spans.end();
  const auto fell_silent = [&](const auto& one) {
    const Lifespans::Span& span = spans[one.second];
    // Dumps on request have no pace to keep, and a process takes a moment to be cleared away.
    const bool on_timer = trigger_of(one.second.in_order().back()->metadata) != "signal";
    return !span.exited && !span.long_ended && on_timer && silence > Lifespans::silent_gaps * span.pace + 1;
  };
  if (std::ranges::none_of(processes, fell_silent)) return false;
  warnings.add_always("dumps_ended_early", {{"seconds", silence}});
  return true;
}

ServiceTotal::ServiceTotal(const SeriesProcesses& processes, const Lifespans& spans) {
  const std::vector<double> moments = moments_of(processes, spans);
  if (moments.size() < enough_dumps) return;
  std::vector<std::vector<double>> sizes(moments.size());
  for (const auto& [key, process] : processes) {
    DumpList dumps = process.in_order();
    std::erase_if(dumps, std::not_fn(&SeriesDump::is_in_step));
    const Lifespans::Span& span = spans[process];
    for (std::size_t i = 0; i < moments.size() && (moments[i] <= span.last || !span.long_ended); ++i) {
      const auto next =
          std::ranges::upper_bound(dumps, moments[i], {}, [](const SeriesDump* one) { return seconds_of(*one); });
      if (next != dumps.begin()) sizes[i].push_back(private_bytes(**std::prev(next)));
    }
  }
  std::vector<Reading> sums;
  std::vector<Reading> counts;
  for (std::size_t i = 0; i < moments.size(); ++i) {
    sums.push_back({moments[i], std::reduce(sizes[i].begin(), sizes[i].end())});
    counts.push_back({moments[i], static_cast<double>(sizes[i].size())});
  }
  processes_before = sizes.front().size();
  processes_after = sizes.back().size();
  if (processes_after == 0) return;

  // Each process moves by itself, so the least change that counts grows with the root of their number.
  const double least = least_memory_change * std::sqrt(counts.back().value);
  const Judgement total = judge_trend(sums, unit_for_least_change(least));
  // Processes come and go by chance as samples do, so each is one unit.
  const bool piling = judge_trend(counts, 1).verdict == TrendVerdict::growing;
  const double newcomers = piling ? 0 : std::max(0.0, counts.back().value - counts.front().value);
  const double size_of_one = sums.back().value / counts.back().value;
  // Workers warm up together, and the first dumps cost each of them up to 2 MiB, most of it at once.
  const double each = total.verdict == TrendVerdict::growing ? least_memory_change / 2 : least_memory_change;
  const double allowance = std::max(least, each * counts.back().value);
  if (total.verdict != TrendVerdict::steady && total.change > allowance + 2 * newcomers * size_of_one)
    judgement = total;
}

}  // namespace jeheap::detail
