#pragma once

#include <cstddef>
#include <jeheap/profile.hpp>
#include <memory>
#include <string_view>

namespace jeheap {
inline namespace v1 {

/// Which labels a merge keeps.
struct MergeOptions {
  /// Labels of whole dumps, such as `process` or `release`, to put on their samples so that the result can still be
  /// filtered and grouped by them. Each value repeats the stacks that have it. Samples' own labels are always kept.
  std::vector<std::string> keep_labels = {};
  /// `process` is kept unasked while the merge has at most this many samples, which take about 100 bytes each.
  std::size_t max_samples_by_process = 50'000;
};

/// Adds up profiles one at a time, in memory that follows the number of distinct stacks. The order of the inputs does
/// not matter. An earlier merge counts as the dumps that went into it, so a fleet can be reduced in shards. The result
/// has the metrics that every input has. One thread may use a merger at a time.
class JEHEAP_API Merger {
 public:
  Merger();
  /// It starts empty.
  explicit Merger(MergeOptions options);
  /// The other may then only be destroyed or assigned to.
  Merger(Merger&& other) noexcept;
  /// The other may then only be destroyed or assigned to.
  Merger& operator=(Merger&& other) noexcept;
  ~Merger();

  /// Throws `Error` if one input is a diff and another is not.
  void add(const Profile& profile);
  /// Puts a warning on the results, such as that an input was left out.
  void warn(std::string_view warning);
  /// How many dumps have been added.
  [[nodiscard]] std::size_t inputs() const;

  /// Each throws `Error` if nothing has been added. More may be added afterwards.
  [[nodiscard]] Profile sum() const;
  /// The sum over the number of dumps.
  [[nodiscard]] Profile mean() const;
  /// The sum over `divisor`, which must be positive.
  [[nodiscard]] Profile divided_by(double divisor) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace v1
}  // namespace jeheap
