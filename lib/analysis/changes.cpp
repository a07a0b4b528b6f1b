#include <algorithm>
#include <cmath>
#include <jeheap/diff.hpp>
#include <jeheap/top.hpp>
#include <optional>
#include <tuple>

#include "analysis/rollup.hpp"
#include "analysis/significance.hpp"
#include "analysis/union.hpp"
#include "base/fail.hpp"
#include "base/jemalloc.hpp"

namespace jeheap::inline v1 {

using namespace detail;

namespace {

constexpr double suggestive = 0.05;

struct Candidate {
  RowId id = {};
  Estimate before = {};
  Estimate after = {};
  Evidence evidence = {};
  Verdict verdict = Verdict::noise;

  [[nodiscard]] double change() const { return net_value(after.value, before.value); }
};

// How large the objects are that one side may have missed. The bytes that surely differ bound that from below.
double size_of_missing(const Amount& objects, const Amount& bytes) {
  const bool one_sided = objects.now.value == 0 || objects.base.value == 0;
  const double doubt = one_sided ? 0 : 2.5 * std::sqrt(bytes.now.variance + bytes.base.variance);
  return objects.net() == 0 ? 0 : (bytes.net() - std::copysign(doubt, objects.net())) / objects.net();
}

// `bytes` is the same row in bytes, when `amount` counts objects.
Candidate assess(const ProfileData& data, Metric metric, const Amount& amount, const Amount* bytes) {
  const double size = bytes == nullptr ? 0 : size_of_missing(amount, *bytes);
  const auto resolution = [&](const Side& side) {
    return size > 0 ? std::min(side.resolution(metric), side.resolution(space_of(metric)) / size) : side.resolution(metric);
  };
  const Observation before{amount.base, resolution(data.base)};
  const Observation after{amount.now, resolution(data.now)};
  return {.before = estimate(before.measure, before.resolution),
          .after = estimate(after.measure, after.resolution),
          .evidence = compare(before, after)};
}

Verdict judge(const Candidate& row, double threshold, bool same_process) {
  if (row.change() == 0) return Verdict::noise;
  if (row.evidence.p < threshold) return row.change() > 0 ? Verdict::grew : Verdict::shrank;
  // In one process, a sample that came or went is an object that did.
  return same_process || std::isnan(row.evidence.p) || row.evidence.p < suggestive ? Verdict::unsure : Verdict::noise;
}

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

void check_grouping(const ProfileData& data, const Query& query, std::vector<std::string>& warnings) {
  bool rebuilt = false;
  for (const ModuleId id : data.modules.ids())
    rebuilt = rebuilt || (data.modules[id].main && has_other_build(data, id));
  if (rebuilt && query.by == GroupBy::address) {
    fail(ErrorCode::different_builds,
         "{}: the two sides come from different builds, whose addresses do not match. Group by function instead.",
         data.program());
  }
  if (rebuilt && query.by == GroupBy::line) {
    warnings.emplace_back(
        "the two sides come from different builds, so a line that only moved shows as one fall and one rise.");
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

  Changes result{.profile = difference, .metric = query.metric, .warnings = warnings_for(view, rollup)};
  check_grouping(data, query, result.warnings);
  result.same_process =
      std::ranges::any_of(data.now.families, [&](const auto& one) { return data.base.families.contains(one.first); });
  const Candidate total = assess(data, query.metric, rollup.total, bytes ? &bytes->total : nullptr);
  result.before = total.before;
  result.after = total.after;
  result.change = subtract(total.after, total.before);
  result.verdict = judge(total, family_threshold({total.evidence}), result.same_process);

  std::vector<Candidate> rows;
  std::vector<Evidence> evidence;
  for (const RowId id : rollup.rows.ids()) {
    if (rollup.rows[id].self.is_zero()) continue;
    const bool sized = bytes && index_of(id) < bytes->rows.size();
    rows.push_back(assess(data, query.metric, rollup.rows[id].self, sized ? &bytes->rows[id].self : nullptr));
    rows.back().id = id;
    evidence.push_back(rows.back().evidence);
  }
  const double threshold = family_threshold(evidence);
  const auto unmatched = unmatched_by_module(data, rollup, result.same_process);
  const bool by_frame = query.by != GroupBy::module && query.by != GroupBy::thread;
  for (Candidate& row : rows) {
    row.verdict = judge(row, threshold, result.same_process);
    if (by_frame && rank(row.verdict) == 0 && 2 * unmatched[rollup.rows[row.id].module] > std::abs(row.change()))
      row.verdict = Verdict::unsure;
  }
  std::ranges::sort(rows, {}, [&](const Candidate& row) {
    return std::tuple(rank(row.verdict), -std::abs(row.change()), -row.after.value, view.name(row.id));
  });
  result.omitted = apply_limit(rows, query);

  std::vector<RowId> ids;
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
