#include <algorithm>
#include <cmath>
#include <jeheap/diff.hpp>
#include <jeheap/top.hpp>
#include <optional>
#include <tuple>

#include "analysis/analysis.hpp"
#include "analysis/change_verdicts.hpp"
#include "base/fail.hpp"
#include "base/transformed.hpp"
#include "model/modules.hpp"

namespace jeheap::detail {

namespace {

void check_grouping(const ProfileData& data, const Query& query, Warnings& warnings) {
  const Counterparts counterparts(data.modules);
  const bool rebuilt = std::ranges::any_of(
      data.modules.ids(), [&](ModuleId id) { return data.modules[id].main && counterparts.has_other_build(id); });
  if (rebuilt && query.by == GroupBy::address) {
    fail(ErrorCode::different_builds,
         "{}: the two sides come from different builds, whose addresses do not match. Group by function instead.",
         data.program());
  }
  if (rebuilt && query.by == GroupBy::line) {
    warnings.add_always("lines_may_have_moved");
  }
}

int rank(Verdict verdict) { return verdict == Verdict::noise ? 2 : verdict == Verdict::unsure ? 1 : 0; }

}  // namespace

Changes find_changes(const Profile& difference, const Query& query) {
  if (!data_of(difference).is_diff())
    fail(ErrorCode::invalid_argument, "this profile is not a difference. Make one with diff().");
  View view(data_of(difference), query);
  return changes_of_view(difference, view, Top::rows_with_callers);
}

Changes changes_of_view(const Profile& difference, View& view, std::size_t rows_with_lines) {
  const Query& query = view.query();
  const ChangeJudge judged(view);
  const Rollup& rollup = judged.rollup;
  Changes result{.profile = difference,
                 .metric = query.metric,
                 .before = judged.total.before,
                 .after = judged.total.after,
                 .change = subtract(judged.total.after, judged.total.before),
                 .verdict = judged.total.verdict,
                 .same_process = judged.same_process,
                 .across_reset = judged.across_reset,
                 .may_be_too_low = judged.across_reset && !judged.total_is_counted,
                 .cumulative = query.cumulative};
  Warnings warnings = warnings_for(view, rollup);
  check_grouping(view.data(), query, warnings);
  warnings.copy_to(result);

  std::vector<std::pair<RowId, Comparison>> rows(judged.rows.begin(), judged.rows.end());
  result.omitted = keep_leading_rows(rows, query, [&](const auto& one) {
    const auto& [id, row] = one;
    return std::tuple(rank(row.verdict), -std::abs(row.change()), -row.after.value, view.name(id));
  });
  for (const auto& [id, comparison] : rows) {
    ChangeRow& row = result.rows.emplace_back();
    row.name = view.name(id);
    row.before = comparison.before;
    row.after = comparison.after;
    row.change = subtract(comparison.after, comparison.before);
    row.verdict = comparison.verdict;
  }
  add_call_paths(view, rollup, transformed(rows, [](const auto& one) { return one.first; }), rows_with_lines,
                 result.rows);
  return result;
}

}  // namespace jeheap::detail
