#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/log_rows.hpp"
#include "analysis/series.hpp"
#include "base/clock.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "report/phrases.hpp"
#include "report/report.hpp"
#include "report/trace_writers.hpp"

namespace jeheap::detail {

using Kind = TraceEvent::Kind;

namespace {

bool has_rising_times(const DumpList& dumps) {
  const auto falls = [](const SeriesDump* one, const SeriesDump* next) {
    return one->metadata.time >= next->metadata.time;
  };
  return dumps.front()->metadata.time && std::ranges::adjacent_find(dumps, falls) == dumps.end();
}

// By their highest value, so that a site which came and went is there too.
std::vector<RowId> leading_rows(const DumpList& dumps, const Query& query) {
  std::map<RowId, double> highest;
  for (const SeriesDump* dump : dumps) {
    for (const SiteValue& site : dump->rows) highest[site.row] = std::max(highest[site.row], site.value);
  }
  std::vector<RowId> rows = transformed(highest, [](const auto& one) { return one.first; });
  std::ranges::stable_sort(rows, std::greater(), [&](RowId row) { return highest[row]; });
  apply_limit(rows, query);
  return rows;
}

void add_dump(TraceWriter& out, const SeriesData& series, const SeriesDump& dump, const std::vector<RowId>& rows,
              const TraceEvent& instant) {
  const Metric metric = series.query.metric;
  const auto counter = [&](std::string_view name, double value, bool bytes) {
    out.add(
        {Kind::counter, instant.pid, instant.nanoseconds, name, {{bytes ? "bytes" : "objects", std::round(value)}}});
  };
  out.add(instant);
  counter(fmt::format("total: {}", to_string(metric)), dump.total.value, counts_bytes(metric));
  if (const auto& use = dump.metadata.memory) {
    for (const auto& [name, bytes] : {std::pair{"jemalloc: allocated", use->allocated},
                                      {"jemalloc: active", use->active},
                                      {"jemalloc: resident", use->resident},
                                      {"process: rss", use->rss}}) {
      counter(name, static_cast<double>(bytes), true);
    }
  }
  std::map<RowId, double> values;
  for (const SiteValue& site : dump.rows) values[site.row] = site.value;
  for (const RowId row : rows) counter(fmt::format("site: {}", series.name(row)), values[row], counts_bytes(metric));
}

Trace finish_trace(TraceWriter& out, const Warnings& warnings) {
  Trace trace{out.finish(), {}};
  warnings.copy_to(trace);
  return trace;
}

std::uint32_t trace_pid(std::optional<std::uint64_t> pid, std::set<std::uint32_t>& taken) {
  auto chosen = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(pid.value_or(1), 1, 1U << 30U));
  while (!taken.insert(chosen).second) chosen = std::max(chosen, *taken.rbegin()) + 1;  // as after exec
  return chosen;
}

}  // namespace

Trace series_trace(const Series& series, TraceFormat format) {
  const SeriesData& data = SeriesAccess::data(series);
  if (data.processes.empty()) fail(ErrorCode::invalid_argument, "the series is empty. Add at least one dump.");
  const auto orders = transformed(data.processes, [](const auto& one) { return one.second.in_order(); });
  const bool timed = std::ranges::all_of(orders, has_rising_times);
  const Time start = std::ranges::min(orders, {}, [](const DumpList& dumps) { return dumps[0]->metadata.time; })[0]
                         ->metadata.time.value_or(Time());

  Warnings warnings = data.warnings;
  if (!timed) warnings.add("no_times");
  const auto out = make_trace_writer(format);
  std::set<std::uint32_t> pids;
  auto dumps = orders.begin();
  for (const auto& [key, process] : data.processes) {
    const std::uint32_t pid = trace_pid(dumps->front()->metadata.pid, pids);
    out->name_process(pid, process.program.empty() ? "unknown program" : file_name(process.program));
    const std::vector<RowId> rows = leading_rows(*dumps, data.query);
    for (std::size_t i = 0; i < dumps->size(); ++i) {
      const Metadata& facts = (*dumps)[i]->metadata;
      const bool recorded = (*dumps)[i]->facts.timed;
      if (timed && !recorded) warnings.add("file_times");
      const auto since = static_cast<std::uint64_t>(to_nanoseconds(facts.time.value_or(start))) -
                         static_cast<std::uint64_t>(to_nanoseconds(start));
      add_dump(*out, data, *(*dumps)[i], rows,
               {Kind::instant,
                pid,
                timed ? since : i * 1'000'000'000,
                "dump",
                {{"file", facts.source},
                 {"time_from", !timed     ? "order"
                               : recorded ? "dump"
                                          : "file"}}});
    }
    const SeriesDump* const largest =
        std::ranges::max(*dumps++, {}, [](const SeriesDump* dump) { return dump->total.value; });
    warnings.add_all(largest->name_warnings);
  }
  return finish_trace(*out, warnings);
}

Trace log_trace(const AllocationLog& log, TraceFormat format, const Query& query) {
  const LogData& data = LogAccess::data(log);
  if (!data.objects) fail(ErrorCode::invalid_argument, "a trace needs every object. Load the log with keep_objects.");
  const LogRows seen(data, query);
  const ProfileData& stacks = seen.view.data();
  std::uint64_t first = LoggedObject::still_live;
  std::uint64_t last = 0;
  for (const LoggedObject& object : *data.objects) {
    first = std::min(first, object.allocated);
    last = std::max(last, object.freed == LoggedObject::still_live ? object.allocated : object.freed);
  }

  const auto out = make_trace_writer(format);
  std::set<std::uint32_t> none;
  const std::uint32_t pid = trace_pid(stacks.metadata.pid, none);
  out->name_process(pid, stacks.program().empty() ? "unknown program" : file_name(stacks.program()));
  std::uint64_t span = 0;
  for (const LoggedObject& object : *data.objects) {
    if (seen.rows[object.sample] == RowId{}) continue;
    const std::string_view name = seen.view.name(seen.rows[object.sample]);
    const std::string_view thread = label_value(stacks, stacks.samples[object.sample].labels, thread_key);
    const bool live = object.freed == LoggedObject::still_live;
    out->add({Kind::begin,
              pid,
              object.allocated - first,
              name,
              {{"bytes", static_cast<double>(object.size)},
               {"stands_for", sample_weight(object.size, stacks.now.interval)},
               {"thread", thread},
               {"freed", live ? "no" : "yes"}},
              ++span});
    out->add({Kind::end, pid, (live ? last : object.freed) - first, name, {}, span});
  }
  return finish_trace(*out, seen.warnings);
}

}  // namespace jeheap::detail
