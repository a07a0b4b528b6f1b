#include "analysis/merge.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace jeheap::detail {

ProfileSum::ProfileSum(MergeOptions options) : dump_keys_(std::move(options.keep_labels)) {
  if (options.max_samples_by_process == 0 || std::ranges::count(dump_keys_, process_key) != 0) return;
  dump_keys_.emplace_back(process_key);
  max_samples_by_process_ = options.max_samples_by_process;
}

// A finished merge has been divided and widened, and counts as its dumps only once that is undone.
void ProfileSum::add_values(const ProfileData& from, bool undo_scaling) {
  ProfileData& sum = sum_.data();
  const auto samples = sum_.add(from, from.modules, dump_keys_);
  for (const auto side : {&ProfileData::now, &ProfileData::base}) {
    const Side& values = from.*side;
    const double inflation = undo_scaling ? values.inflation() : 1;
    const double factor = values.divisor;
    add_side(values, samples, {factor, factor, factor, factor}, 1 / inflation, sum.*side);
  }
  for (std::size_t i = 0; i < all_metrics.size(); ++i) sum.metrics[i] = sum.metrics[i] || from.metrics[i];
  for (const Module& module : from.modules) {
    if (module.main) sum_.add_module(module);
  }
}

void ProfileSum::add(const Profile& profile) {
  const ProfileData& from = data_of(profile);
  if (inputs() == 0) {
    first_ = from.metadata;
    first_facts_ = from.facts;
    first_layout_ = from.layout;
  } else if (from.is_diff() != sum_.data().is_diff()) {
    const std::string& name = from.is_diff() ? from.metadata.source : first_.source;
    fail(ErrorCode::invalid_argument, "{} is a diff, and cannot be merged with dumps. Keep it apart from them.",
         name.empty() ? "one input" : name);
  }
  one_name_ = one_name_ && from.facts.name == first_facts_.name;
  if (from.facts.started != 0) eldest_ = std::min(eldest_, {from.facts.started, from.facts.name});
  add_values(from, true);
  // A fleet's processes would each repeat the same stacks. A lone dump has its process in its metadata anyway.
  if (max_samples_by_process_ && inputs() > 1 && sum_.data().samples.size() > *max_samples_by_process_) {
    max_samples_by_process_.reset();
    dump_keys_.pop_back();
    add_values(std::exchange(sum_, {}).data(), false);
  }
  // A dump with no samples cannot show which metrics were being recorded.
  for (std::size_t i = 0; i < all_metrics.size(); ++i)
    lacking_[i] = lacking_[i] || (!from.metrics[i] && from.samples.size() > 0);
  constexpr std::size_t most_programs_named = 5;
  for (const Module& module : from.modules) {
    if (module.main && programs_.size() < most_programs_named) programs_.emplace(file_name(module.path));
  }
}

Profile ProfileSum::divided_by(double divisor) const {
  if (inputs() == 0) fail(ErrorCode::invalid_argument, "there is nothing to merge. Add at least one profile.");
  if (!std::isfinite(divisor) || divisor <= 0)
    fail(ErrorCode::invalid_argument, "cannot divide by {}. Use a number above zero.", divisor);

  ProfileData result = sum_.data();
  for (std::size_t i = 0; i < all_metrics.size(); ++i) result.metrics[i] = result.metrics[i] && !lacking_[i];
  if (result.metrics == std::array<bool, 4>{})
    fail(ErrorCode::missing_metric, "the inputs have no metric in common. Merge like with like.");
  for (Side* side : {&result.now, &result.base}) {
    side->divisor = divisor;
    const double inflation = side->inflation();
    for (auto& column : side->columns) {
      for (Measure& measure : column) measure = measure.scaled(1 / divisor, inflation);
    }
  }
  // A fork may give itself another name, and is still part of its parent's program.
  if (one_name_ || result.now.families.size() == 1) result.facts.name = one_name_ ? first_facts_.name : eldest_.second;
  if (inputs() == 1 && divisor == 1) {
    result.metadata = first_;
    result.facts = first_facts_;
    result.layout = first_layout_;
  }
  if (programs_.size() > 1) {
    result.warnings.add("programs_merged", {{"programs", fmt::format("{}", fmt::join(programs_, ", "))}});
  }
  finish_combining(result);
  return to_profile(std::move(result));
}

}  // namespace jeheap::detail
