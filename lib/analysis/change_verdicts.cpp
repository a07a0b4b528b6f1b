#include "analysis/change_verdicts.hpp"

#include <algorithm>
#include <cmath>

namespace jeheap::detail {
namespace {

constexpr double suggestive = 0.05;

// How large the objects are that one side may have missed. The bytes that surely differ bound that from below.
double size_of_missing(const Amount& objects, const Amount& bytes) {
  const bool one_sided = objects.now.value == 0 || objects.base.value == 0;
  const double doubt = one_sided ? 0 : 3.3 * std::sqrt(bytes.now.variance + bytes.base.variance);
  return objects.net() == 0 ? 0 : (bytes.net() - std::copysign(doubt, objects.net())) / objects.net();
}

}  // namespace

Comparison weigh(const ProfileData& data, Metric metric, const Amount& amount, const Amount* bytes) {
  const double size = bytes == nullptr ? 0 : size_of_missing(amount, *bytes);
  const auto resolution = [&](const Side& side) {
    return size > 0 ? std::min(side.resolution(metric), side.resolution(space_of(metric)) / size)
                    : side.resolution(metric);
  };
  const Observation before{amount.base, resolution(data.base)};
  const Observation after{amount.now, resolution(data.now)};
  return {estimate(before.measure, before.resolution), estimate(after.measure, after.resolution),
          compare(before, after)};
}

bool is_one_process(const ProfileData& data) {
  return std::ranges::any_of(data.now.families,
                             [&](const auto& one) { return data.base.families.contains(one.first); });
}

void judge(const ProfileData& data, std::vector<Comparison>& family) {
  std::vector<Evidence> evidence(family.size());
  std::ranges::transform(family, evidence.begin(), &Comparison::evidence);
  const double threshold = family_threshold(evidence);
  // In one process, a sample that came or went is an object that did.
  const bool one_process = is_one_process(data);
  for (Comparison& one : family) {
    const double p = one.evidence.p;
    if (one.change() == 0) continue;
    if (one_process || std::isnan(p) || p < suggestive) one.verdict = Verdict::unsure;
    if (p < threshold) one.verdict = one.change() > 0 ? Verdict::grew : Verdict::shrank;
  }
}

}  // namespace jeheap::detail
