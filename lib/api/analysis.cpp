#include "analysis/analysis.hpp"
#include "analysis/merge.hpp"
#include "analysis/series.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::inline v1 {

using namespace detail;

Top top(const Profile& profile, const Query& query) { return unprofiled(find_top, profile, query); }
Changes changes(const Profile& difference, const Query& query) { return unprofiled(find_changes, difference, query); }
Profile diff(const Profile& before, const Profile& after, const DiffOptions& options) {
  return unprofiled(subtract_profiles, before, after, options);
}
Profile filter(const Profile& profile, const Query& query) { return unprofiled(filter_profile, profile, query); }
Lifetimes lifetimes(const AllocationLog& log, const Query& query) { return unprofiled(find_lifetimes, log, query); }

struct Merger::State : ProfileSum {
  using ProfileSum::ProfileSum;
};

Merger::Merger() : Merger(MergeOptions{}) {}
Merger::Merger(MergeOptions options)
    : state_(unprofiled([&] { return std::make_unique<State>(std::move(options)); })) {}
Merger::Merger(Merger&&) noexcept = default;
Merger& Merger::operator=(Merger&&) noexcept = default;
Merger::~Merger() = default;
void Merger::add(const Profile& profile) { unprofiled(&State::add, state_, profile); }
void Merger::warn(std::string_view warning) {
  unprofiled([&] { state_->warnings().add("other", {{"text", warning}}); });
}
std::size_t Merger::inputs() const { return state_->inputs(); }
Profile Merger::sum() const { return divided_by(1); }
Profile Merger::mean() const { return unprofiled(&State::mean, state_); }
Profile Merger::divided_by(double divisor) const { return unprofiled(&State::divided_by, state_, divisor); }

Series::Series(Query query) : state_(unprofiled([] { return std::make_unique<SeriesData>(); })) {
  state_->query = std::move(query);
}
Series::Series(Series&&) noexcept = default;
Series& Series::operator=(Series&&) noexcept = default;
Series::~Series() = default;
void Series::keep_samples() { unprofiled(&SeriesData::keep_samples, state_); }
void Series::add(const Profile& dump) { unprofiled(&SeriesData::add, state_, dump); }
Trend Series::trend() const { return unprofiled(&SeriesData::trend, state_); }
bool Series::has_trend() const {
  return std::ranges::any_of(state_->processes, [](const auto& one) { return one.second.dumps.size() > 1; });
}

std::string_view to_string(Verdict verdict) {
  constexpr std::array names = {"grew", "shrank", "unsure", "noise"};
  return names.at(index_of(verdict));
}

std::string_view to_string(ServiceVerdict verdict) {
  constexpr std::array names = {"growing", "stepped", "unknown", "steady"};
  return names.at(index_of(verdict));
}

std::string_view to_string(TrendVerdict verdict) {
  constexpr std::array names = {"growing", "shrinking", "stepped", "steady"};
  return names.at(index_of(verdict));
}

}  // namespace jeheap::inline v1
