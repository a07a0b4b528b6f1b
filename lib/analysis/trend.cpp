#include <algorithm>
#include <jeheap/trend.hpp>
#include <map>
#include <set>
#include <tuple>

#include "analysis/rollup.hpp"
#include "analysis/shape.hpp"
#include "base/fail.hpp"
#include "base/jemalloc.hpp"
#include "base/text.hpp"

namespace jeheap::inline v1 {

using namespace detail;

namespace {

constexpr std::size_t enough_dumps = 5;

struct Dump {
  Metadata metadata;
  Measure total;
  std::vector<std::pair<RowId, Measure>> rows;
  std::vector<std::string> name_warnings;
};

struct Process {
  std::string program;
  std::vector<Dump> dumps;
};

// A name's text and its numbers, apart.
std::pair<std::string, std::vector<std::uint64_t>> split_numbers(std::string_view name) {
  std::pair<std::string, std::vector<std::uint64_t>> parts;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (!is_digit(name[i])) {
      parts.first += name[i];
      continue;
    }
    if (i == 0 || !is_digit(name[i - 1])) parts.second.push_back(0);
    parts.second.back() = parts.second.back() * 10 + static_cast<std::uint64_t>(name[i] - '0');
  }
  return parts;
}

std::vector<const Dump*> in_order(const std::vector<Dump>& dumps) {
  std::vector<const Dump*> order;
  std::set<std::uint64_t> sequences;
  std::set<std::string> patterns;
  std::set<std::vector<std::uint64_t>> numbers;
  for (const Dump& dump : dumps) {
    order.push_back(&dump);
    if (dump.metadata.sequence) sequences.insert(*dump.metadata.sequence);
    auto [pattern, values] = split_numbers(dump.metadata.source);
    patterns.insert(std::move(pattern));
    numbers.insert(std::move(values));
  }
  // File times come last, since copying changes them.
  if (sequences.size() == dumps.size()) {
    std::ranges::sort(order, {}, [](const Dump* dump) { return dump->metadata.sequence; });
  } else if (patterns.size() == 1 && numbers.size() == dumps.size()) {
    std::ranges::sort(order, {}, [](const Dump* dump) { return split_numbers(dump->metadata.source).second; });
  } else if (std::ranges::all_of(dumps, [](const Dump& dump) { return dump.metadata.time.has_value(); })) {
    std::ranges::stable_sort(order, {}, [](const Dump* dump) { return dump->metadata.time; });
  }
  return order;
}

TrendRow make_row(std::string_view name, std::size_t process, const std::vector<Measure>& series) {
  TrendRow row{.name = std::string(name), .process = process, .values = {}};
  for (const Measure& measure : series) row.values.push_back(measure.value);
  row.per_dump = slope(row.values);
  row.verdict = judge_shape(series);
  return row;
}

std::string process_label(const Process& process) {
  const Metadata& first = process.dumps.front().metadata;
  return first.pid ? fmt::format("process {}", *first.pid)
                   : "the process behind " + (first.source.empty() ? "one series" : first.source);
}

int suspicion(const TrendRow& row) {
  if (row.verdict == TrendVerdict::growing) return 0;
  if (row.verdict == TrendVerdict::shrinking) return 3;
  return row.verdict == TrendVerdict::stepped && row.per_dump > 0 ? 1 : 2;
}

}  // namespace

struct Series::State {
  Query query;
  Sequences<RowId, char> names;
  Interner<RowId> interner;
  std::map<std::pair<std::uint64_t, std::uint64_t>, Process> processes;  // by pid and layout
  std::vector<std::string> warnings;
};

Series::Series(Query query) : state_(std::make_unique<State>()) { state_->query = std::move(query); }
Series::Series(Series&&) noexcept = default;
Series& Series::operator=(Series&&) noexcept = default;
Series::~Series() = default;

void Series::add(const Profile& dump) {
  const Unprofiled unprofiled;
  const ProfileData& data = data_of(dump);
  if (data.is_diff())
    fail(ErrorCode::invalid_argument, "{}: a diff cannot be part of a trend. Use the dumps themselves.",
         data.metadata.source);
  Dump entry{.metadata = data.metadata, .total = {}, .rows = {}, .name_warnings = {}};
  // Early in a series, the thread may not have started, and there may be no samples to show the metric.
  const bool absent =
      data.samples.size() == 0 || (!state_->query.thread.empty() && !has_thread(data, state_->query.thread));
  if (!absent) {
    View view(data, state_->query);
    const Rollup rollup(view, state_->query.metric);
    entry.total = rollup.total.now;
    for (const RowId id : rollup.rows.ids()) {
      if (rollup.rows[id].self.is_zero()) continue;
      entry.rows.emplace_back(state_->interner.intern(state_->names, std::span<const char>(view.name(id))),
                              rollup.rows[id].self.now);
    }
    entry.name_warnings = warnings_for(view, rollup);
    entry.name_warnings.erase(entry.name_warnings.begin(), entry.name_warnings.begin() + std::ssize(data.warnings));
  }
  for (const std::string& warning : data.warnings) add_warning(state_->warnings, warning);
  Process& process = state_->processes[{data.metadata.pid.value_or(0), data.layout}];
  process.program = data.program();
  process.dumps.push_back(std::move(entry));
}

bool Series::has_trend() const {
  return std::ranges::any_of(state_->processes, [](const auto& one) { return one.second.dumps.size() > 1; });
}

Trend Series::trend() const {
  const Unprofiled unprofiled;
  Trend trend{.metric = state_->query.metric, .processes = {}, .rows = {}, .warnings = state_->warnings};
  for (const auto& [key, process] : state_->processes) {
    const std::size_t count = process.dumps.size();
    if (count < enough_dumps) {
      add_warning(trend.warnings,
                  fmt::format("{} has only {}, too short a series to {}. Take at least {}.", process_label(process),
                              plural(count, "dump"),
                              count < 2 ? "show a trend, so it is left out" : "tell a leak from a step or from noise",
                              enough_dumps));
    }
    if (count < 2) continue;
    const std::vector<const Dump*> order = in_order(process.dumps);
    TrendProcess result{.program = process.program, .dumps = {}, .total = {}};
    std::vector<Measure> totals;
    std::map<RowId, std::vector<Measure>> rows;
    for (const Dump* dump : order) {
      for (const auto& [row, measure] : dump->rows) rows.try_emplace(row, count).first->second[totals.size()] = measure;
      totals.push_back(dump->total);
      result.dumps.push_back(dump->metadata);
    }
    result.total = make_row("total", trend.processes.size(), totals);
    for (const auto& [row, series] : rows) {
      trend.rows.push_back(
          make_row({state_->names[row].data(), state_->names[row].size()}, trend.processes.size(), series));
    }
    for (const std::string& warning : order.back()->name_warnings) add_warning(trend.warnings, warning);
    trend.processes.push_back(std::move(result));
  }
  if (trend.processes.empty()) {
    fail(ErrorCode::invalid_argument,
         "the series is too short: no process has more than one dump. A trend needs at least {} "
         "dumps of one process; to compare separate runs, use diff.",
         enough_dumps);
  }
  if (trend.rows.empty() && !state_->query.thread.empty()) {
    fail(ErrorCode::invalid_argument, "no dump has samples of thread \"{}\". Group by thread to see which there are.",
         state_->query.thread);
  }
  if (trend.processes.size() > 1)
    add_warning(trend.warnings,
                fmt::format("the dumps come from {} processes, each judged apart.", trend.processes.size()));
  std::ranges::sort(trend.rows, {}, [](const TrendRow& row) {
    return std::tuple(suspicion(row), -row.per_dump, -row.values.back(), std::string_view(row.name), row.process);
  });
  trend.omitted = apply_limit(trend.rows, state_->query);
  return trend;
}

std::string_view to_string(TrendVerdict verdict) {
  constexpr std::array names = {"growing", "shrinking", "stepped", "steady"};
  return names.at(index_of(verdict));
}

}  // namespace jeheap::inline v1
