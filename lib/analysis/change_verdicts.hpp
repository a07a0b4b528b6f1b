#pragma once

#include <jeheap/diff.hpp>
#include <vector>

#include "analysis/significance.hpp"
#include "model/data.hpp"

namespace jeheap::detail {

/// One amount of a diff, weighed.
struct Comparison {
  Estimate before = {};
  Estimate after = {};
  Evidence evidence = {};
  Verdict verdict = Verdict::noise;

  [[nodiscard]] double change() const { return net_value(after.value, before.value); }
};

/// `bytes` may give the same amount in bytes, when it counts objects; that makes the test less cautious.
Comparison weigh(const ProfileData& data, Metric metric, const Amount& amount, const Amount* bytes = nullptr);

/// Whether the two sides may share samples.
bool is_one_process(const ProfileData& data);

/// Sets the verdicts, allowing for how many there are.
void judge(const ProfileData& data, std::vector<Comparison>& family);

}  // namespace jeheap::detail
