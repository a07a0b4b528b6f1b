#include "analysis/lifespans.hpp"

#include <algorithm>
#include <functional>

#include "analysis/steps.hpp"
#include "base/clock.hpp"

namespace jeheap::detail {
namespace {

// Thinning widens the older gaps, and dumps on request make narrow ones, so this takes the widest of the last few.
double pace_of(DumpList dumps) {
  constexpr std::size_t gaps = 4;
  std::erase_if(dumps, std::not_fn(&SeriesDump::is_in_step));
  double pace = 0;
  for (std::size_t i = std::max(dumps.size(), gaps + 1) - gaps; i < dumps.size(); ++i)
    pace = std::max(pace, seconds_of(*dumps[i]) - seconds_of(*dumps[i - 1]));
  return pace;
}

}  // namespace

double seconds_of(const SeriesDump& dump) {
  return std::chrono::duration<double>(dump.metadata.time.value_or(Time()).time_since_epoch()).count();
}

Lifespans::Lifespans(const SeriesProcesses& processes, const std::function<bool(const SeriesProcess&)>& counts) {
  std::vector<double> paces;
  double last_in_step = 0;
  std::map<std::pair<std::string, std::string>, double> newest_start;  // By program and host.
  std::map<std::pair<std::uint64_t, std::string>, double> last_start;  // By pid and host.
  for (const auto& [key, process] : processes) {
    if (counts && !counts(process)) continue;
    const DumpList dumps = process.in_order();
    const Span span{seconds_of(*dumps.front()), seconds_of(*dumps.back()), pace_of(dumps), dumps.back()->is_at_exit()};
    start_ = spans_.empty() ? span.first : std::min(start_, span.first);
    end_ = std::max(end_, span.last);
    spans_[&process] = span;
    for (const SeriesDump* dump : dumps)
      last_in_step = std::max(last_in_step, dump->is_in_step() ? seconds_of(*dump) : 0);
    if (span.pace > 0) paces.push_back(span.pace);
    double& start = last_start[{key.first, dumps.back()->metadata.host}];
    start = std::max(start, span.first);
    double& newest = newest_start[{process.program, dumps.back()->metadata.host}];
    if (span.last > span.first) newest = std::max(newest, span.first);
  }
  std::ranges::sort(paces);
  // A service's processes take a moment to shut down one after another.
  constexpr double longest_shutdown = 5;
  const double shutdown = std::min(longest_shutdown, (end_ - start_) / 5);
  for (const auto& [key, process] : processes) {
    if (!spans_.contains(&process)) continue;
    Span& span = spans_[&process];
    if (span.pace == 0 && !paces.empty()) span.pace = paces[paces.size() / 2];
    const SeriesDump& any = process.dumps.front();
    const double silence = end_ - span.last;
    const bool replaced = !any.metadata.host.empty() && last_start[{key.first, any.metadata.host}] > span.last;
    // A worker that exited before another began has been succeeded by it, however near the end that was.
    const bool succeeded =
        span.exited && any.facts.timed && newest_start[{process.program, any.metadata.host}] > span.last;
    // A child with a short task, such as saving a database, did not end with the service if that went on dumping.
    const bool outlived =
        span.exited && any.facts.timed && process.dumps.size() < enough_dumps && last_in_step > span.last;
    span.long_ended = replaced || succeeded || outlived ||
                      (span.exited ? silence > std::max(span.pace, shutdown)
                                   : any.facts.timed && span.pace > 0 && silence > silent_gaps * span.pace);
  }
}

bool Lifespans::is_brief(const SeriesProcess& process) const {
  const Span& span = (*this)[process];
  return (span.exited || span.long_ended) && span.last - span.first < (end_ - start_) / 2;
}

}  // namespace jeheap::detail
