#include "analysis/change_verdicts.hpp"

#include <algorithm>
#include <cmath>

#include "base/transformed.hpp"
#include "model/modules.hpp"

namespace jeheap::detail {
namespace {

/// A change this unlikely would count if its row were the only one.
constexpr double suggestive = 0.05;

// How large the objects are that one side may have missed. The bytes that surely differ bound that from below.
double size_of_missing(const Amount& objects, const Amount& bytes) {
  const bool one_sided = objects.now.value == 0 || objects.base.value == 0;
  const double doubt = one_sided ? 0 : sure_deviations * std::sqrt(bytes.now.variance + bytes.base.variance);
  return objects.net() == 0 ? 0 : (bytes.net() - std::copysign(doubt, objects.net())) / objects.net();
}

// For each module, how much memory in it and its other builds has no name, and so is not matched with the other side.
Table<ModuleId, double> unmatched_by_module(const ProfileData& data, const Rollup& rollup, bool same_process) {
  Table<ModuleId, double> unmatched(data.modules.size());
  const Counterparts counterparts(data.modules);
  for (const ModuleId id : data.modules.ids()) {
    const Amount& unnamed = rollup.modules[id].unnamed;
    if (unnamed.is_zero() || (id == ModuleId{} ? same_process : !counterparts.has_other_build(id))) continue;
    unmatched[id] += unnamed.now.value + unnamed.base.value;
    for (const ModuleId other : counterparts.of(data.modules[id])) {
      if (other != id) unmatched[other] += unnamed.now.value + unnamed.base.value;
    }
  }
  return unmatched;
}

bool is_one_process(const ProfileData& data) {
  return std::ranges::any_of(data.now.families,
                             [&](const auto& one) { return data.base.families.contains(one.first); });
}

bool tells_of_reset(const Warning& warning) {
  return has_code(warning, "profiler_reset") || has_code(warning, "profiler_reset_counted");
}

}  // namespace

ChangeJudge::ChangeJudge(View& view)
    : same_process(is_one_process(view.data())),
      across_reset(std::ranges::any_of(view.data().warnings.details(), tells_of_reset)),
      rollup(view, view.query().metric),
      view_(view) {
  const Metric metric = view.query().metric;
  if (!counts_bytes(metric) && view.data().has(space_of(metric))) bytes_metric = space_of(metric);
  std::optional<Rollup> bytes;
  if (bytes_metric) bytes.emplace(view, *bytes_metric);
  total = judge({{rollup.total, bytes ? bytes->total : Amount{}}})[0];

  if (across_reset && covers_live_heap(view.query())) take_total_from_allocator();

  std::vector<Part> parts;
  for (const RowId row : rollup.rows.ids()) {
    const Amount& amount = rollup.judged(row, view.query());
    if (amount.is_zero()) continue;
    parts.push_back(
        {amount, bytes && index_of(row) < bytes->rows.size() ? bytes->judged(row, view.query()) : Amount{}});
    rows[row] = {};
  }
  const std::vector<Comparison> judged = judge(parts);
  auto next = judged.begin();
  for (auto& [row, comparison] : rows) comparison = *next++;
  if (view.query().by != GroupBy::module && !view.groups_by_label()) doubt_unmatched_rows();
}

void ChangeJudge::take_total_from_allocator() {
  for (const Warning& warning : view_.data().warnings.details()) {
    if (!has_code(warning, "profiler_reset_counted")) continue;
    const auto count = [&](const char* side) {
      const double bytes = number_in(warning, side);
      return Estimate{bytes, bytes, bytes};
    };
    total = {count("before"), count("after")};
    total_is_counted = true;
    if (total.change() != 0) total.verdict = total.change() > 0 ? Verdict::grew : Verdict::shrank;
  }
}

// A row's change may be only its memory moving to or from frames that have no name in the other build.
void ChangeJudge::doubt_unmatched_rows() {
  const Table<ModuleId, double> unmatched = unmatched_by_module(view_.data(), rollup, same_process);
  for (auto& [row, one] : rows) {
    const bool clear = one.verdict == Verdict::grew || one.verdict == Verdict::shrank;
    if (clear && 2 * unmatched[rollup.row_modules[index_of(row)]] > std::abs(one.change()))
      one.verdict = Verdict::unsure;
  }
}

Comparison ChangeJudge::weigh(const Part& part) const {
  const Metric metric = view_.query().metric;
  const double size = part.bytes.is_zero() ? 0 : size_of_missing(part.amount, part.bytes);
  const auto resolution = [&](const Side& side) {
    return size > 0 ? std::min(side.resolution(metric), side.resolution(space_of(metric)) / size)
                    : side.resolution(metric);
  };
  const Observation before{part.amount.base, resolution(view_.data().base)};
  const Observation after{part.amount.now, resolution(view_.data().now)};
  return {estimate(before.measure, before.resolution), estimate(after.measure, after.resolution),
          compare(before, after)};
}

std::vector<Comparison> ChangeJudge::judge(const std::vector<Part>& family) const {
  std::vector<Comparison> judged = transformed(family, [&](const Part& part) { return weigh(part); });
  const double threshold = family_threshold(transformed(judged, &Comparison::evidence));
  for (Comparison& one : judged) {
    const double p = one.evidence.p;
    if (one.change() == 0) continue;
    // In one process, a sample that came or went is an object that did, so no change there is mere noise.
    if (same_process || std::isnan(p) || p < suggestive) one.verdict = Verdict::unsure;
    if (p < threshold) one.verdict = one.change() > 0 ? Verdict::grew : Verdict::shrank;
    // Dropped samples can hide a rise or feign a fall, but cannot feign a rise.
    if (across_reset && one.verdict != Verdict::grew) one.verdict = Verdict::unsure;
  }
  return judged;
}

}  // namespace jeheap::detail
