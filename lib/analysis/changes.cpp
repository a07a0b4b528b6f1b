#include <algorithm>
#include <cmath>
#include <jeheap/diff.hpp>
#include <jeheap/top.hpp>
#include <optional>
#include <tuple>

#include "analysis/change_verdicts.hpp"
#include "analysis/combined_stacks.hpp"
#include "analysis/rollup.hpp"
#include "base/fail.hpp"
#include "runtime/jemalloc.hpp"

namespace jeheap::inline v1 {

using namespace detail;

namespace {

struct Candidate : Comparison {
  RowId id = {};
};

// For each module, how much memory in it and its other builds has no name, and so is not matched with the other side.
Table<ModuleId, double> unmatched_by_module(const ProfileData& data, const Rollup& rollup, bool same_process) {
  Table<ModuleId, double> unmatched(data.modules.size());
  for (const ModuleId id : data.modules.ids()) {
    const Amount& unnamed = rollup.modules[id].unnamed;
    if (unnamed.is_zero() || (id == ModuleId{} ? same_process : !has_other_build(data, id))) continue;
    for (const ModuleId other : data.modules.ids()) {
      if (other == id || are_counterparts(data.modules[id], data.modules[other]))
        unmatched[other] += unnamed.now.value + unnamed.base.value;
    }
  }
  return unmatched;
}

void check_grouping(const ProfileData& data, const Query& query, Warnings& warnings) {
  bool rebuilt = false;
  for (const ModuleId id : data.modules.ids())
    rebuilt = rebuilt || (data.modules[id].main && has_other_build(data, id));
  if (rebuilt && query.by == GroupBy::address) {
    fail(ErrorCode::different_builds,
         "{}: the two sides come from different builds, whose addresses do not match. Group by function instead.",
         data.program());
  }
  if (rebuilt && query.by == GroupBy::line) {
    warnings.add(make_warning("lines_may_have_moved"), Warnings::no_limit);
  }
}

int rank(Verdict verdict) { return verdict == Verdict::noise ? 2 : verdict == Verdict::unsure ? 1 : 0; }

}  // namespace

Changes changes(const Profile& difference, const Query& query) {
  const Unprofiled unprofiled;
  const ProfileData& data = data_of(difference);
  if (!data.is_diff()) fail(ErrorCode::invalid_argument, "this profile is not a difference. Make one with diff().");
  View view(data, query);
  const Rollup rollup(view, query.metric);
  std::optional<Rollup> bytes;
  if (!counts_bytes(query.metric) && data.has(space_of(query.metric))) bytes.emplace(view, space_of(query.metric));

  Changes result{.profile = difference, .metric = query.metric};
  Warnings warnings = warnings_for(view, rollup);
  check_grouping(data, query, warnings);
  warnings.copy_to(result);
  result.same_process = is_one_process(data);
  std::vector total = {weigh(data, query.metric, rollup.total, bytes ? &bytes->total : nullptr)};
  judge(data, total);
  result.before = total[0].before;
  result.after = total[0].after;
  result.change = subtract(result.after, result.before);
  result.verdict = total[0].verdict;

  std::vector<RowId> ids;
  std::vector<Comparison> comparisons;
  for (const RowId id : rollup.rows.ids()) {
    if (rollup.rows[id].self.is_zero()) continue;
    const bool sized = bytes && index_of(id) < bytes->rows.size();
    comparisons.push_back(weigh(data, query.metric, rollup.rows[id].self, sized ? &bytes->rows[id].self : nullptr));
    ids.push_back(id);
  }
  judge(data, comparisons);
  std::vector<Candidate> rows(ids.size());
  std::ranges::transform(comparisons, ids, rows.begin(),
                         [](const Comparison& one, RowId id) { return Candidate{one, id}; });
  const auto unmatched = unmatched_by_module(data, rollup, result.same_process);
  const bool by_frame = query.by != GroupBy::module && query.by != GroupBy::thread;
  for (Candidate& row : rows) {
    if (by_frame && rank(row.verdict) == 0 && 2 * unmatched[rollup.rows[row.id].module] > std::abs(row.change()))
      row.verdict = Verdict::unsure;
  }
  std::ranges::sort(rows, {}, [&](const Candidate& row) {
    return std::tuple(rank(row.verdict), -std::abs(row.change()), -row.after.value, view.name(row.id));
  });
  result.omitted = apply_limit(rows, query);

  ids.clear();
  for (const Candidate& candidate : rows) {
    ids.push_back(candidate.id);
    ChangeRow& row = result.rows.emplace_back();
    row.name = view.name(candidate.id);
    row.before = candidate.before;
    row.after = candidate.after;
    row.change = subtract(candidate.after, candidate.before);
    row.verdict = candidate.verdict;
  }
  add_call_paths(view, rollup, std::move(ids), Top::rows_with_callers, result.rows);
  return result;
}

std::string_view to_string(Verdict verdict) {
  constexpr std::array names = {"grew", "shrank", "unsure", "noise"};
  return names.at(index_of(verdict));
}

}  // namespace jeheap::inline v1
