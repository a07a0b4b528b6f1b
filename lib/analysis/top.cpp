#include <algorithm>
#include <cmath>
#include <jeheap/top.hpp>
#include <tuple>

#include "analysis/analysis.hpp"
#include "analysis/rollup.hpp"
#include "analysis/row_ages.hpp"
#include "analysis/rss_breakdown.hpp"
#include "model/sampling.hpp"

namespace jeheap::detail {

namespace {

// A few samples of large objects are nearly exact, so both the count and the total must be small.
void warn_of_few_samples(const ProfileData& data, Warnings& warnings) {
  constexpr double few = 4;
  if (data.is_diff() || data.now.inputs() != 1 || data.now.interval <= 1 ||
      static_cast<double>(data.samples.size()) >= 2 * few)
    return;
  const HeapCounts heap(data);
  const double count = std::round(heap.samples);
  if (count > 0 && count < few && heap.profiled.value < few * heap.interval)
    warnings.add_always("few_samples", {{"count", count}, {"interval", heap.interval}});
}

}  // namespace

Top find_top(const Profile& profile, const Query& query) {
  View view(data_of(profile), query);
  return top_of_view(profile, view, Rollup(view, query.metric), Top::rows_with_callers);
}

Top top_of_view(const Profile& profile, View& view, const Rollup& rollup, std::size_t rows_with_lines) {
  const Query& query = view.query();
  const Estimator estimator(view.data(), query.metric);

  std::vector<RowId> ids;
  for (const RowId id : rollup.rows.ids()) {
    if (rollup.rows[id].self.net() != 0 || rollup.rows[id].cumulative.net() != 0) ids.push_back(id);
  }
  const std::size_t omitted = keep_leading_rows(ids, query, [&](RowId id) {
    const double self = -std::abs(rollup.rows[id].self.net());
    const double cumulative = -std::abs(rollup.rows[id].cumulative.net());
    return query.cumulative ? std::tuple(cumulative, self, view.name(id)) : std::tuple(self, cumulative, view.name(id));
  });

  Top result{
      .profile = profile, .metric = query.metric, .cumulative = query.cumulative, .total = estimator.net(rollup.total)};
  result.omitted = omitted;
  for (const RowId id : ids) {
    TopRow& row = result.rows.emplace_back();
    row.name = view.name(id);
    row.self = estimator.net(rollup.rows[id].self);
    row.cumulative = estimator.net(rollup.rows[id].cumulative);
  }
  add_row_ages(view, rollup, ids, result.rows);
  add_call_paths(view, rollup, std::move(ids), rows_with_lines, result.rows);
  for (const ModuleSums& module : rollup.modules) result.unnamed += module.unnamed.net();
  Warnings warnings = warnings_for(view, rollup);
  warn_of_few_samples(view.data(), warnings);
  warnings.copy_to(result);
  if (const auto& use = profile.metadata().memory; use && query.metric == Metric::inuse_space) {
    result.memory = break_down(view.data(), *use);
  }
  return result;
}

}  // namespace jeheap::detail
