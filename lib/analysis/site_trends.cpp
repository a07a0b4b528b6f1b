#include "analysis/site_trends.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/analysis.hpp"
#include "analysis/rollup.hpp"
#include "base/transformed.hpp"

namespace jeheap::detail {
namespace {

using Columns = std::map<RowId, std::vector<Measure>>;

// Calls `use(row, values)` for each row in turn, with a value for every dump. All at once would be most of our memory.
template <typename Use>
void for_each_column(const DumpList& dumps, Use use) {
  constexpr RowId none{~0U};
  auto unread = transformed(dumps, [](const SeriesDump* dump) { return std::span<const SiteValue>(dump->rows); });
  std::vector<Measure> values(dumps.size());
  for (RowId row = {}, next = none; row != none; row = std::exchange(next, none)) {
    bool is_anywhere = false;
    for (std::size_t i = 0; i < dumps.size(); ++i) {
      std::span<const SiteValue>& rest = unread[i];
      for (values[i] = {}; !rest.empty() && rest[0].row == row; rest = rest.subspan(1), is_anywhere = true)
        values[i] += {rest[0].value, rest[0].variance};
      if (!rest.empty()) next = std::min(next, rest[0].row);
    }
    if (is_anywhere) use(row, values);
  }
}

// The dumps that are the first after a reset.
std::vector<std::size_t> find_resets(const Query& query, const DumpList& dumps) {
  const bool rows_make_up_heap = covers_live_heap(query) && !query.cumulative;
  std::vector<double> falls(dumps.size());
  if (rows_make_up_heap) {
    for_each_column(dumps, [&](RowId, const std::vector<Measure>& values) {
      for (std::size_t i = 1; i < dumps.size(); ++i) falls[i] += std::max(0.0, values[i - 1].value - values[i].value);
    });
  }
  std::vector<std::size_t> resets;
  for (std::size_t i = 1; i < dumps.size(); ++i) {
    const HeapCounts& before = dumps[i - 1]->heap;
    const double lost = rows_make_up_heap ? falls[i] : before.profiled.value - dumps[i]->heap.profiled.value;
    // A dump that was taken while memory was being freed looks the same, but the next one does not.
    const auto shows_reset = [&](const SeriesDump* dump) { return was_reset_between(before, dump->heap, lost); };
    if (shows_reset(dumps[i]) && (i + 1 == dumps.size() || shows_reset(dumps[i + 1]))) resets.push_back(i);
  }
  return resets;
}

/// What one row held when the profiler was reset.
struct Carried {
  std::vector<Measure>* values;
  Measure held;
  bool was_growing;

  /// Its new samples may be of objects that took the place of forgotten ones, unless it was leaking before too.
  [[nodiscard]] double may_be_replaced(std::size_t dump) const {
    return was_growing ? 0 : std::min(held.value, (*values)[dump].value);
  }
};

// Adds to the dumps from `reset` up to `end` what each row held before, less what has been freed since. Where the rows
// make up the whole heap, the allocator's count says how much that is. Otherwise all that may have been is taken to be.
void bridge(const Steps& steps, std::size_t reset, std::size_t end, const Query& query, Columns& columns) {
  std::vector<Carried> rows;
  for (auto& [row, values] : columns) {
    const auto before = std::span(values).first(reset);
    const bool growing =
        reset > 1 && judge_trend(steps.readings(before), sample_weight_in(before)).verdict == TrendVerdict::growing;
    rows.push_back({&values, before.back(), growing || !is_live(query.metric)});
  }
  const std::optional<double> allocated_then = steps.dumps[reset - 1]->heap.allocated;
  for (std::size_t i = reset; i < end; ++i) {
    double held = 0;
    double replaceable = 0;
    for (const Carried& row : rows) held += row.held.value, replaceable += row.may_be_replaced(i);
    const HeapCounts& heap = steps.dumps[i]->heap;
    const bool counted = covers_live_heap(query) && !query.cumulative && allocated_then && heap.allocated;
    const double freed =
        counted ? std::clamp(heap.profiled.value - (heap.allocated.value_or(0) - allocated_then.value_or(0)), 0.0, held)
                : replaceable;
    const double replaced_share = replaceable > 0 ? std::min(1.0, freed / replaceable) : 0;
    const double other_share = freed > replaceable ? (freed - replaceable) / (held - replaceable) : 0;
    for (const Carried& row : rows) {
      const double left = (row.held.value - replaced_share * row.may_be_replaced(i)) * (1 - other_share);
      if (left > 0) (*row.values)[i] += row.held.scaled(left / row.held.value);
    }
  }
}

void add_callers_from(const Profile& profile, const Query& query, std::span<TrendRow* const> rows) {
  View view(data_of(profile), query);
  const Rollup rollup(view, query.metric);
  std::vector<RowId> ids;
  std::vector<TrendRow*> found;
  for (TrendRow* row : rows) {
    if (const RowId id = view.intern(row->name); index_of(id) < rollup.rows.size()) {
      ids.push_back(id);
      found.push_back(row);
    }
  }
  std::vector<CallPath> paths = heaviest_paths(view, rollup, ids);
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (!paths[i].callers.empty() || !paths[i].file.empty()) set_call_path(std::move(paths[i]), *found[i]);
  }
}

// The callers that hold most of a row need not be those that made it grow.
void add_callers(const SeriesProcess& process, const Query& query, bool comparable, std::vector<TrendRow>& rows) {
  DumpList ends = process.in_order();
  std::erase_if(ends, [&](const SeriesDump* dump) { return !process.whole_dumps.contains(dump); });
  const Profile& last = process.whole_dumps.at(ends.back());
  std::vector<TrendRow*> chosen = transformed(rows, [](TrendRow& row) { return &row; });
  DiffOptions keeping;
  for (const auto& [key, value] : query.labels) keeping.keep_labels.push_back(key);
  keeping.keep_labels.emplace_back(grouping_key(query));
  try {
    add_callers_from(last, query, chosen);
    std::erase_if(chosen, [](const TrendRow* row) { return !row->rose(); });
    if (comparable && !chosen.empty())
      add_callers_from(subtract_profiles(process.whole_dumps.at(ends.front()), last, keeping), query, chosen);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the rows stand without callers.
    // The last dump may lack the thread or the metric that others had.
  }
}

}  // namespace

SiteTrends::SiteTrends(const SeriesData& series, const SeriesProcess& process, const Steps& steps, Warnings& warnings) {
  const auto judge = [&](std::string_view name, const std::vector<Measure>& values) {
    return steps.row(name, values, sample_weight_in(values));
  };
  const auto add_row = [&](RowId row, const std::vector<Measure>& values) {
    rows.push_back(judge(series.name(row), values));
  };
  for (const SeriesDump* dump : steps.dumps) totals.push_back(dump->total);
  const std::vector<std::size_t> resets = find_resets(series.query, steps.dumps);
  if (resets.empty()) {
    for_each_column(steps.dumps, add_row);
  } else {
    warnings.add_always("reset_in_series",
                        {{"series", process.label()}, {"file", steps.dumps[resets[0]]->metadata.source}});
    Columns whole = {{RowId{}, totals}};
    Columns columns;
    for_each_column(steps.dumps, [&](RowId row, const std::vector<Measure>& values) { columns[row] = values; });
    for (std::size_t nth = 0; nth < resets.size(); ++nth) {
      for (Columns* some : {&whole, &columns})
        bridge(steps, resets[nth], nth + 1 < resets.size() ? resets[nth + 1] : totals.size(), series.query, *some);
    }
    totals = whole.begin()->second;
    for (const auto& [row, values] : columns) add_row(row, values);
  }
  total = judge("total", totals);
  add_callers(process, series.query, resets.empty(), rows);
}

}  // namespace jeheap::detail
