#pragma once

#include <jeheap/diff.hpp>
#include <vector>

#include "analysis/rollup.hpp"
#include "analysis/significance.hpp"

namespace jeheap::detail {

/// One amount of a diff, weighed.
struct Comparison {
  Estimate before = {};
  Estimate after = {};
  Evidence evidence = {};
  Verdict verdict = Verdict::noise;

  [[nodiscard]] double change() const { return net_value(after.value, before.value); }
};

/// Judges the parts of a diff. Tables and flame graphs both ask it, so that they cannot disagree. The view must outlive
/// it.
class ChangeJudge {
 public:
  /// Some of a diff's samples, which are to be judged together.
  struct Part {
    Amount amount;
    Amount bytes;  ///< If the metric counts objects, their bytes. Knowing their size makes the test less cautious.
  };

  explicit ChangeJudge(View& view);

  /// Sets the verdicts so that an unchanged heap rarely has any clear one among them, however many they are.
  [[nodiscard]] std::vector<Comparison> judge(const std::vector<Part>& family) const;

  /// The metric that `Part::bytes` is in, if there is one.
  std::optional<Metric> bytes_metric;
  bool same_process;  ///< Whether the two sides may share samples.
  bool across_reset;  ///< Whether the later side lacks samples that the profiler dropped.
  Rollup rollup;
  Comparison total;
  bool total_is_counted = false;     ///< Across a reset, the total is the allocator's count if that is known.
  std::map<RowId, Comparison> rows;  ///< Of the values that the query judges, where those are not zero.

 private:
  [[nodiscard]] Comparison weigh(const Part& part) const;
  void doubt_unmatched_rows();
  void take_total_from_allocator();

  const View& view_;
};

}  // namespace jeheap::detail
