#include <algorithm>
#include <cmath>
#include <jeheap/diff.hpp>
#include <set>

#include "analysis/analysis.hpp"
#include "analysis/combined_stacks.hpp"
#include "analysis/rollup.hpp"
#include "base/fail.hpp"
#include "model/frames/known_names.hpp"
#include "model/sampling.hpp"

namespace jeheap::detail {

namespace {

bool has_names(const Module& module) { return module.status >= SymbolStatus::symbols; }

Table<ModuleId, std::set<std::uint64_t>> offsets_by_module(const ProfileData& data) {
  Table<ModuleId, std::set<std::uint64_t>> offsets(data.modules.size());
  for (const Location& location : data.locations) offsets[location.module].insert(location.offset);
  return offsets;
}

// Two runs of one build meet at many call sites, and two builds at few.
bool share_call_sites(const std::set<std::uint64_t>& one, const std::set<std::uint64_t>& other) {
  const auto shared =
      static_cast<std::size_t>(std::ranges::count_if(one, [&](std::uint64_t at) { return other.contains(at); }));
  return 3 * shared > std::min(one.size(), other.size());
}

// A plain dump has no build ids, so this decides from what there is which of the earlier profile's modules are the
// later one's. Those are made equal to it, and the others distinct from it.
Table<ModuleId, Module> align_modules(const ProfileData& before, const ProfileData& after, ProfileData& result) {
  Table<ModuleId, Module> aligned = before.modules;
  const auto before_offsets = offsets_by_module(before);
  const auto after_offsets = offsets_by_module(after);
  const Counterparts later(after.modules);
  for (const ModuleId id : aligned.ids()) {
    Module& old = aligned[id];
    for (const ModuleId other : later.of(old)) {
      const Module& now = after.modules[other];
      if (!old.build_id.empty() && !now.build_id.empty()) continue;
      const bool same_size = old.code_offset == now.code_offset && old.code_size == now.code_size;
      const bool same_file = old.path == now.path && old.inode == now.inode;
      const bool one_mismatch = (old.status == SymbolStatus::mismatch) != (now.status == SymbolStatus::mismatch);
      const bool alike =
          !has_names(old) && !has_names(now) && share_call_sites(before_offsets[id], after_offsets[other]);
      if (!same_size || one_mismatch || !(same_file || alike)) {
        old.variant = now.variant + 1;
        continue;
      }
      if (!same_file && !is_standard_module(old) && !is_allocator_module(old)) {
        result.warnings.add("assumed_one_build", {{"module", now.path}});
      }
      old.path = now.path;
      old.build_id = now.build_id;
      old.variant = now.variant;
      break;
    }
  }
  return aligned;
}

void require_names_across_builds(const ProfileData& data, Metric metric) {
  const Counterparts counterparts(data.modules);
  std::vector<ModuleId> rebuilt;
  for (const ModuleId id : data.modules.ids()) {
    if (counterparts.has_other_build(id)) rebuilt.push_back(id);
  }
  if (rebuilt.empty()) return;
  const Query query;
  View view(data, query);
  const Rollup rollup(view, metric);
  for (const ModuleId id : rebuilt) {
    const Module& module = data.modules[id];
    const ModuleSums& sums = rollup.modules[id];
    const bool mostly_unnamed =
        sums.unnamed.now.value > rollup.total.now.value / 2 || sums.unnamed.base.value > rollup.total.base.value / 2;
    const bool nameless_program = module.main && !has_names(module) && !sums.unnamed.is_zero();
    if (!nameless_program && (!mostly_unnamed || is_standard_module(module))) continue;
    fail(ErrorCode::different_builds,
         "{}: the two sides come from different builds, which can be matched only by function name, and one has no "
         "names. Pass each side's binary, with {} for the earlier and {} for the later.{}",
         module.path, option("InputOptions::base_binaries"), option("SymbolizerOptions::binaries"),
         module.problem ? " Note that " + module.problem->message : "");
  }
}

double sum_of(const ProfileData& data, Metric metric) {
  double sum = 0;
  for (const SampleId sample : data.samples.ids()) sum += data.amount(sample, metric).net();
  return sum;
}

void add_scaled(const Side& from, const Table<SampleId, SampleId>& samples, const std::array<double, 4>& factors,
                Side& to) {
  if (from.families.empty()) return;

  const double divisor = from.divisor / factors[0];
  to.divisor = to.families.empty() ? divisor : std::min(to.divisor, divisor);
  add_side(from, samples, factors, 1, to);
}

void warn_if_reset(const ProfileData& old, const ProfileData& now, ProfileData& result) {
  const bool one_process = old.metadata.pid && old.metadata.pid == now.metadata.pid && old.layout == now.layout &&
                           old.facts.started == now.facts.started && !old.is_diff() && !now.is_diff();
  if (!one_process || !result.has(Metric::inuse_space)) return;
  double lost = 0;
  for (const SampleId id : result.samples.ids()) lost += std::max(0.0, -result.amount(id, Metric::inuse_space).net());
  const HeapCounts before(old);
  const HeapCounts after(now);
  if (!was_reset_between(before, after, lost)) return;
  Warning warning = make_warning("profiler_reset");
  if (before.allocated && after.allocated)
    warning = make_warning("profiler_reset_counted", {{"before", *before.allocated}, {"after", *after.allocated}});
  result.warnings.add(std::move(warning), Warnings::no_limit);
}

}  // namespace

Profile subtract_profiles(const Profile& before, const Profile& after, const DiffOptions& options) {
  const ProfileData& old = data_of(before);
  const ProfileData& now = data_of(after);
  CombinedStacks both;
  ProfileData& result = both.data();

  constexpr std::array<double, 4> unscaled = {1, 1, 1, 1};
  std::array<double, 4> factors = unscaled;
  for (const Metric metric : all_metrics) {
    // A dump with no samples cannot show which metrics were being recorded.
    const auto allows = [&](const ProfileData& side) { return side.has(metric) || side.samples.size() == 0; };
    result.metrics[index_of(metric)] = allows(old) && allows(now) && (old.has(metric) || now.has(metric));
    if (!options.normalize || !old.has(metric) || !now.has(metric)) continue;
    const double factor = sum_of(old, metric) / sum_of(now, metric);
    if (factor > 0 && std::isfinite(factor)) {
      factors[index_of(metric)] = factor;
    } else {
      result.warnings.add("not_normalized", {{"metric", to_string(metric)}});
    }
  }
  const auto shared = std::ranges::find_if(all_metrics, [&](Metric metric) { return result.has(metric); });
  if (shared == all_metrics.end())
    fail(ErrorCode::missing_metric, "the two sides have no metric in common. Compare like with like.");

  const auto later = both.add(now, now.modules, options.keep_labels);
  const auto earlier = both.add(old, align_modules(old, now, result), options.keep_labels);
  add_scaled(now.now, later, factors, result.now);
  add_scaled(old.now, earlier, unscaled, result.base);
  add_scaled(now.base, later, factors, result.base);
  add_scaled(old.base, earlier, unscaled, result.now);
  result.metadata = now.metadata;
  result.metadata.memory.reset();
  result.facts.name = now.facts.name;
  finish_combining(result);
  if (!options.normalize) warn_if_reset(old, now, result);
  require_names_across_builds(result, *shared);
  return to_profile(std::move(result));
}

}  // namespace jeheap::detail
