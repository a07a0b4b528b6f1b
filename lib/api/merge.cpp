#include "analysis/merge.hpp"

#include "runtime/jemalloc.hpp"

namespace jeheap::inline v1 {

using namespace detail;

struct Merger::State : ProfileSum {
  using ProfileSum::ProfileSum;
};

Merger::Merger() : Merger(MergeOptions{}) {}
Merger::Merger(MergeOptions options) : state_(std::make_unique<State>(std::move(options))) {}
Merger::Merger(Merger&&) noexcept = default;
Merger& Merger::operator=(Merger&&) noexcept = default;
Merger::~Merger() = default;
void Merger::add(const Profile& profile) {
  const Unprofiled unprofiled;
  state_->add(profile);
}
void Merger::warn(std::string_view warning) { state_->warnings().add("other", {{"text", warning}}); }
std::size_t Merger::inputs() const { return state_->inputs(); }
Profile Merger::sum() const { return divided_by(1); }
Profile Merger::mean() const { return divided_by(static_cast<double>(inputs())); }
Profile Merger::divided_by(double divisor) const {
  const Unprofiled unprofiled;
  return state_->divided_by(divisor);
}

}  // namespace jeheap::inline v1
