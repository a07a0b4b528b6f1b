#include "report/page_processes.hpp"

#include <numeric>
#include <set>

#include "analysis/lifespans.hpp"
#include "analysis/rss_breakdown.hpp"
#include "analysis/steps.hpp"
#include "base/fail.hpp"
#include "base/transformed.hpp"
#include "report/page_views.hpp"
#include "report/table.hpp"
#include "report/verdict_text.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t longest_title = 200;

/// Moments are kept to the millisecond, and no two of a process are the same.
void add_moment(double seconds, std::vector<double>& moments) {
  const double milliseconds = std::round(1000 * seconds);
  moments.push_back((moments.empty() ? milliseconds : std::max(milliseconds, std::round(1000 * moments.back()) + 1)) /
                    1000);
}

/// A process that a trend has, by its place in the series, and the dumps that were judged.
struct JudgedProcess {
  std::size_t place;
  DumpList dumps;
};

std::vector<JudgedProcess> judged_processes(const SeriesData& series, const Trend& trend) {
  std::vector<JudgedProcess> judged;
  std::size_t place = 0;
  for (const auto& [key, process] : series.processes) {
    Warnings given_already;
    if (Steps steps(process, 0, given_already); steps.dumps.size() >= 2)
      judged.push_back({place, std::move(steps.dumps)});
    ++place;
  }
  const auto agree = [](const JudgedProcess& one, const TrendProcess& other) {
    return one.dumps.size() == other.dumps.size();
  };
  if (!std::ranges::equal(judged, trend.processes, agree))
    fail(ErrorCode::invalid_argument, "the page's trend is not that of its series. Pass what Series::trend gives.");
  return judged;
}

std::vector<const SeriesProcess*> in_series_order(const SeriesData& series) {
  return transformed(series.processes, [](const auto& one) { return &one.second; });
}

std::string title_of(const SeriesProcess& process) {
  const SeriesDump& last = *process.latest->entry;
  TrendProcess named{
      .program = {}, .dumps = {last.metadata}, .total = {}, .name = process_name(process, process.in_order())};
  return describe(named);
}

}  // namespace

std::vector<TrendPlace> add_processes_of(const Trend& trend, Json& page) {
  const bool timed = std::ranges::none_of(trend.processes, [](const TrendProcess& one) { return one.times.empty(); });
  double start = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; timed && i < trend.processes.size(); ++i)
    start = std::min(start, trend.processes[i].times[0]);
  if (timed) page["start"] = start;

  constexpr std::size_t most_processes = 200;
  const std::vector<std::size_t> order = processes_by_concern(trend);
  std::vector<TrendPlace> places(trend.processes.size());
  for (std::size_t rank = 0; rank < std::min(order.size(), most_processes); ++rank) {
    const TrendProcess& process = trend.processes[order[rank]];
    TrendPlace& place = places[order[rank]] = {rank, {}};
    Json dumps = Json::array();
    for (std::size_t i = 0; i < process.dumps.size(); ++i) {
      add_moment(timed ? process.times[i] - start : static_cast<double>(i + 1), place.moments);
      Json& dump = dumps.emplace_back(Json{{"at", place.moments.back()}, {"totals", Json::array()}});
      for (const Json& metric : page["metrics"])
        dump["totals"].push_back(metric == to_string(trend.metric) ? page_number(process.total.values[i]) : Json());
      for (std::size_t part = 1; part < process.memory.size(); ++part)
        dump["memory"].push_back(page_number(process.memory[part].values[i]));
    }
    page["processes"].push_back({{"id", std::to_string(rank + 1)},
                                 {"title", shortened(describe(process), longest_title)},
                                 {"program", 0},
                                 {"ended", process.ended},
                                 {"dumps", std::move(dumps)},
                                 {"dumpsLeftOut", 0}});
  }
  page["programs"][0]["processesLeftOut"] = order.size() - page["processes"].size();
  return places;
}

Json page_sampling(const Side& side) {
  Json families = Json::array();
  for (const auto& [family, dumps] : side.families)
    families.push_back(Json::array({fmt::format("{:x}", family), dumps}));
  return {{"interval", side.interval}, {"divisor", side.divisor}, {"families", std::move(families)}};
}

PageProcesses::PageProcesses(const SeriesData& series, const std::optional<Trend>& trend, std::size_t detail)
    : programs(programs_of(series)), series_(series), detail_(detail) {
  for (std::size_t i = 0; i < programs.size(); ++i) {
    const std::set<const SeriesProcess*> remaining(programs[i].remaining.begin(), programs[i].remaining.end());
    for (const SeriesProcess* process : programs[i].processes)
      entries_.push_back({.process = process, .program = i, .ended = !remaining.contains(process)});
  }
  rank(trend);
  listed_ = std::min(entries_.size(), detail / 6 + 1);
  place_dumps(detail);
  give_ids();
}

void PageProcesses::rank(const std::optional<Trend>& trend) {
  std::map<const SeriesProcess*, std::size_t> growers;
  if (trend) {
    const std::vector<const SeriesProcess*> all = in_series_order(series_);
    const std::vector<JudgedProcess> judged = judged_processes(series_, *trend);
    for (const std::size_t index : processes_by_concern(*trend)) {
      if (grew(trend->processes[index])) growers.emplace(all[judged[index].place], growers.size());
    }
  }
  for (Entry& entry : entries_) entry.grew = growers.contains(entry.process);
  std::ranges::stable_sort(entries_, {}, [&](const Entry& entry) {
    return std::tuple(entry.grew ? growers[entry.process] : growers.size(), entry.program, entry.ended,
                      -entry.process->latest->entry->heap.profiled.value);
  });
  const std::size_t leading = entries_.front().program;
  std::rotate(programs.begin(), programs.begin() + static_cast<std::ptrdiff_t>(leading),
              programs.begin() + static_cast<std::ptrdiff_t>(leading) + 1);
  for (Entry& entry : entries_) {
    entry.program = entry.program == leading ? 0 : entry.program + (entry.program < leading ? 1 : 0);
    places_.emplace(entry.process, places_.size());
  }
}

void PageProcesses::place_dumps(std::size_t most_dumps) {
  bool timed = true;
  double start = std::numeric_limits<double>::infinity();
  std::size_t count = 0;
  for (const Entry& entry : std::span(entries_).first(listed_)) {
    for (const SeriesDump& dump : entry.process->dumps) {
      timed = timed && dump.facts.timed;
      start = std::min(start, seconds_of(dump));
      ++count;
    }
  }
  if (timed) start_ = start;
  const std::size_t stride = (count - 1) / most_dumps + 1;
  for (Entry& entry : entries_) {
    const DumpList all = entry.process->in_order();
    std::vector<double> in_order;
    entry.moments.resize(all.size());
    for (std::size_t i = 0; i < all.size(); ++i) {
      add_moment(timed ? seconds_of(*all[i]) - start : static_cast<double>(i + 1), in_order);
      entry.moments[all[i]->added] = in_order.back();
      if (i % stride == 0 || i + 1 == all.size() || all[i] == entry.process->largest->entry)
        entry.dumps.push_back(all[i]);
    }
  }
}

// An id is for the URL. It is the pid, and a restart with the same pid gets a number too.
void PageProcesses::give_ids() {
  std::map<std::uint64_t, std::size_t> uses;
  for (Entry& entry : entries_) {
    const std::uint64_t pid = entry.dumps.back()->metadata.pid.value_or(0);
    const std::size_t use = ++uses[pid];
    entry.id = use == 1 ? std::to_string(pid) : fmt::format("{}.{}", pid, use);
    entry.title = shortened(title_of(*entry.process), longest_title) + (use == 1 ? "" : fmt::format(" #{}", use));
  }
}

std::vector<TrendPlace> PageProcesses::places_in(const SeriesData& series, const Trend& trend) const {
  const std::vector<const SeriesProcess*> all = in_series_order(series_);
  std::vector<TrendPlace> places;
  for (const JudgedProcess& judged : judged_processes(series, trend)) {
    const std::size_t index = places_.at(all[judged.place]);
    TrendPlace& place = places.emplace_back();
    if (index < listed_) place.process = index;
    for (const SeriesDump* dump : judged.dumps) place.moments.push_back(entries_[index].moments[dump->added]);
  }
  return places;
}

std::vector<DumpChain> PageProcesses::chains() const {
  std::vector<DumpChain> chains;
  const SeriesProcess* const peak = programs.front().peak_before_exit();
  for (const Entry& entry : std::span(entries_).first(listed_)) {
    DumpChain& chain = chains.emplace_back(DumpChain{transformed(entry.dumps, &SeriesDump::in_history), entry.grew});
    if (entry.process == peak) chain.needed = peak->largest->entry->in_history;
  }
  return chains;
}

Json PageProcesses::selection_of(const SeriesProcess& process, const SeriesDump& dump) const {
  const Entry& entry = entries_[places_.at(&process)];
  return {{"program", entry.program},
          {"process", programs[entry.program].processes.size() > 1 ? entry.id : ""},
          {"time", fmt::format("{}", entry.moments[dump.added])}};
}

Json PageProcesses::dump_json(const Entry& entry, const SeriesDump& dump, std::span<const Metric> metrics) const {
  const SampleHistory& history = *series_.history;
  SampleHistory::Values totals = {};
  for (const SampleHistory::Entry& sample : history.dumps[dump.in_history].entries)
    std::ranges::transform(totals, history.values(sample.values), totals.begin(),
                           [](Measure sum, const Measure& one) { return sum += one; });
  Json result = {{"at", entry.moments[dump.added]},
                 {"file", shortened(file_name(dump.metadata.source), longest_title)}};
  for (const Metric metric : metrics) result["totals"].push_back(page_number(totals[index_of(metric)].value));
  if (const auto& use = dump.metadata.memory) {
    for (const RssPart& part : describe(split_rss(*use, dump.heap.profiled.value)))
      result["memory"].push_back(page_number(part.bytes));
  }
  return result;
}

void PageProcesses::add_to(Json& page, std::span<const Metric> metrics, const Query& query, PageNames& names) const {
  if (start_) page["start"] = *start_;
  std::vector<std::size_t> left_out(programs.size());
  for (const Entry& entry : std::span(entries_).subspan(listed_)) ++left_out[entry.program];
  page["programs"] = Json::array();
  for (const SeriesProgram& program : programs) {
    page["programs"].push_back(
        {{"name", shortened(program.name, longest_title)}, {"processesLeftOut", left_out[page["programs"].size()]}});
  }

  Query live_heap = query;
  live_heap.metric = Metric::inuse_space;
  for (const Entry& entry : std::span(entries_).first(listed_)) {
    Json process = {{"id", entry.id},
                    {"title", entry.title},
                    {"program", entry.program},
                    {"ended", entry.ended},
                    {"dumpsLeftOut", entry.process->dumps.size() - entry.dumps.size()}};
    for (const SeriesDump* dump : entry.dumps) process["dumps"].push_back(dump_json(entry, *dump, metrics));
    const Profile& last = entry.process->latest->profile;
    if (page["processes"].size() <= detail_ / 200 && last.has(live_heap.metric) &&
        !LabelSelection(data_of(last), live_heap).unknown_name)
      process["remarks"] = page_remarks(last, live_heap, names);
    page["processes"].push_back(std::move(process));
  }
}

void PageProcesses::add_samples_to(Json& page, const PackedSamples& samples) const {
  std::map<std::string, std::size_t> samplings;
  for (std::size_t i = 0; i < listed_; ++i) {
    for (std::size_t nth = 0; nth < entries_[i].dumps.size(); ++nth) {
      const std::size_t in_history = entries_[i].dumps[nth]->in_history;
      Json sampling = page_sampling(series_.history->dumps[in_history].sampling);
      const auto [known, added] = samplings.emplace(sampling.dump(), samplings.size());
      if (added) page["samplings"].push_back(std::move(sampling));
      Json& dump = page["processes"][i]["dumps"][nth];
      dump["sampling"] = known->second;
      if (const auto packed = samples.dumps.find(in_history); packed != samples.dumps.end())
        dump["samples"] = packed->second;
    }
  }
}

}  // namespace jeheap::detail
