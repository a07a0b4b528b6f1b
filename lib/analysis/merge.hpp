#pragma once

#include <jeheap/merge.hpp>
#include <set>

#include "analysis/combined_stacks.hpp"

namespace jeheap::detail {

/// What a `Merger` does; its header states the contract.
///
/// It holds the plain sum of the dumps and of their variances. Both are associative, so order and sharding cannot
/// matter. The divisor and the allowance for shared samples are applied to a copy at the end.
class ProfileSum {
 public:
  explicit ProfileSum(MergeOptions options = {});

  void add(const Profile& profile);
  Warnings& warnings() { return sum_.data().warnings; }
  void set_latest(std::optional<LatestTotal> latest) { sum_.data().latest = latest; }
  [[nodiscard]] std::size_t inputs() const { return sum_.data().now.inputs(); }
  [[nodiscard]] Profile divided_by(double divisor) const;
  [[nodiscard]] Profile mean() const { return divided_by(static_cast<double>(inputs())); }

 private:
  void add_values(const ProfileData& from, bool undo_scaling);

  std::vector<std::string> dump_keys_;
  /// Set while `process` is the last of those keys only because there has been room for it.
  std::optional<std::size_t> max_samples_by_process_;
  CombinedStacks sum_;
  std::array<bool, 4> lacking_ = {};
  std::set<std::string> programs_;
  Metadata first_;
  DumpFacts first_facts_;
  bool one_name_ = true;
  std::pair<std::uint64_t, std::string> eldest_ = {UINT64_MAX, ""};  ///< When that process started, and its name.
  std::uint64_t first_layout_ = 0;
};

}  // namespace jeheap::detail
