#pragma once

#include "analysis/call_graph.hpp"
#include "analysis/change_verdicts.hpp"
#include "base/pages.hpp"

namespace jeheap::detail {

/// One frame of a flame graph, with all that a drawing says about it.
struct FlameNode {
  std::size_t parent = 0;
  RowId row = {};  ///< None for the root.
  double width = 0;
  double ending_width = 0;  ///< Of the paths that end here. What neither they nor the children hold was pruned.
  Estimate value = {};      ///< In a diff, the change.
  Verdict verdict = Verdict::noise;  ///< Only in a diff.
};

/// The call trees of a view's paths. The view must group by frames. Both must outlive this.
class FlameTrees {
 public:
  /// No tree is drawn with more nodes.
  static constexpr std::size_t largest = 20'000;

  FlameTrees(View& view, const Paths& paths);

  /// The widest nodes, parents first. `bottom_up` puts the innermost frames next to the root.
  ///
  /// A node that holds the very stacks of a row in `changes`, or of the total, has that verdict. The others are judged
  /// as one family, which is the same however many of them are asked for.
  [[nodiscard]] std::vector<FlameNode> build(bool bottom_up, std::size_t most_nodes = largest) const;

 private:
  const View& view_;
  const Paths& paths_;
  Pages room_;  ///< Each tree is grown in it, so only one may be built at a time.
  std::optional<ChangeJudge> judge_;
  Table<StackId, Amount> bytes_;  ///< Empty unless the judge wants them.
};

}  // namespace jeheap::detail
