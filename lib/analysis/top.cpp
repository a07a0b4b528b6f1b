#include <algorithm>
#include <cmath>
#include <jeheap/top.hpp>
#include <tuple>

#include "analysis/analysis.hpp"
#include "analysis/rollup.hpp"

namespace jeheap::detail {

namespace {

RssBreakdown break_down(const MemoryUse& use, double profiled) {
  const auto bytes = [](std::uint64_t count) { return static_cast<double>(count); };
  return {.rss = bytes(use.rss),
          .profiled = profiled,
          .unprofiled = bytes(use.allocated) - profiled,
          .fragmentation = bytes(use.active) - bytes(use.allocated),
          .held = bytes(use.resident) - bytes(use.active),
          .outside = bytes(use.rss) - bytes(use.resident)};
}

}  // namespace

Top find_top(const Profile& profile, const Query& query) {
  View view(data_of(profile), query);
  const Rollup rollup(view, query.metric);
  const Estimator estimator(view.data(), query.metric);

  std::vector<RowId> ids;
  for (const RowId id : rollup.rows.ids()) {
    if (rollup.rows[id].self.net() != 0 || rollup.rows[id].cumulative.net() != 0) ids.push_back(id);
  }
  std::ranges::sort(ids, {}, [&](RowId id) {
    const double self = -std::abs(rollup.rows[id].self.net());
    const double cumulative = -std::abs(rollup.rows[id].cumulative.net());
    return query.cumulative ? std::tuple(cumulative, self, view.name(id)) : std::tuple(self, cumulative, view.name(id));
  });

  Top result{
      .profile = profile, .metric = query.metric, .cumulative = query.cumulative, .total = estimator.net(rollup.total)};
  result.omitted = apply_limit(ids, query);
  for (const RowId id : ids) {
    TopRow& row = result.rows.emplace_back();
    row.name = view.name(id);
    row.self = estimator.net(rollup.rows[id].self);
    row.cumulative = estimator.net(rollup.rows[id].cumulative);
  }
  add_call_paths(view, rollup, std::move(ids), Top::rows_with_callers, result.rows);
  for (const ModuleSums& module : rollup.modules) result.unnamed += module.unnamed.net();
  warnings_for(view, rollup).copy_to(result);
  if (const auto& use = profile.metadata().memory; use && query.metric == Metric::inuse_space) {
    result.memory = break_down(*use, profile.total().value);
  }
  return result;
}

}  // namespace jeheap::detail
