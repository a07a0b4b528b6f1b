#include <fmt/format.h>

#include <cmath>
#include <jeheap/merge.hpp>
#include <set>

#include "analysis/combined_stacks.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "runtime/jemalloc.hpp"

namespace jeheap::inline v1 {

using namespace detail;

// Holds the plain sum of the dumps and of their variances. Both are associative, so order and sharding cannot matter;
// the divisor and the allowance for shared samples are applied to a copy at the end.
struct Merger::State {
  CombinedStacks sum;
  std::array<bool, 4> lacking = {};
  std::set<std::string> programs;
  Metadata first;
  std::uint64_t first_layout = 0;
};

Merger::Merger() : state_(std::make_unique<State>()) {}
Merger::Merger(Merger&&) noexcept = default;
Merger& Merger::operator=(Merger&&) noexcept = default;
Merger::~Merger() = default;

void Merger::add(const Profile& profile) {
  const Unprofiled unprofiled;
  const ProfileData& from = data_of(profile);
  ProfileData& sum = state_->sum.data();
  if (sum.now.families.empty()) {
    state_->first = from.metadata;
    state_->first_layout = from.layout;
  } else if (from.is_diff() != sum.is_diff()) {
    const std::string& name = from.is_diff() ? from.metadata.source : state_->first.source;
    fail(ErrorCode::invalid_argument, "{} is a diff, and cannot be merged with dumps. Keep it apart from them.",
         name.empty() ? "one input" : name);
  }
  const auto samples = state_->sum.add(from, from.modules);
  for (const auto side : {&ProfileData::now, &ProfileData::base}) {
    const Side& values = from.*side;
    const double inflation = values.inflation();
    for (const Metric metric : all_metrics)
      add_column(values, metric, samples, values.divisor, 1 / inflation, sum.*side);
    add_inputs(values, sum.*side);
  }
  for (std::size_t i = 0; i < all_metrics.size(); ++i) {
    sum.metrics[i] = sum.metrics[i] || from.metrics[i];
    // A dump with no samples cannot show which metrics were being recorded.
    state_->lacking[i] = state_->lacking[i] || (!from.metrics[i] && from.samples.size() > 0);
  }
  for (const Module& module : from.modules) {
    if (!module.main) continue;
    state_->sum.add_module(module);
    if (state_->programs.size() < 5) state_->programs.emplace(file_name(module.path));
  }
}

void Merger::warn(std::string_view warning) { state_->sum.data().warnings.add("other", {{"text", warning}}); }

std::size_t Merger::inputs() const { return state_->sum.data().now.inputs(); }

Profile Merger::sum() const { return divided_by(1); }

Profile Merger::mean() const { return divided_by(static_cast<double>(inputs())); }

Profile Merger::divided_by(double divisor) const {
  const Unprofiled unprofiled;
  if (inputs() == 0) fail(ErrorCode::invalid_argument, "there is nothing to merge. Add at least one profile.");
  if (!std::isfinite(divisor) || divisor <= 0)
    fail(ErrorCode::invalid_argument, "cannot divide by {}. Use a number above zero.", divisor);

  ProfileData result = state_->sum.data();
  for (std::size_t i = 0; i < all_metrics.size(); ++i) result.metrics[i] = result.metrics[i] && !state_->lacking[i];
  if (result.metrics == std::array<bool, 4>{})
    fail(ErrorCode::missing_metric, "the inputs have no metric in common. Merge like with like.");
  for (Side* side : {&result.now, &result.base}) {
    side->divisor = divisor;
    const double inflation = side->inflation();
    for (auto& column : side->columns) {
      for (Measure& measure : column) measure = measure.scaled(1 / divisor, inflation);
    }
  }
  if (inputs() == 1 && divisor == 1) {
    result.metadata = state_->first;
    result.layout = state_->first_layout;
  }
  if (state_->programs.size() > 1) {
    result.warnings.add("programs_merged", {{"programs", fmt::format("{}", fmt::join(state_->programs, ", "))}});
  }
  finish_combining(result);
  return to_profile(std::move(result));
}

}  // namespace jeheap::inline v1
