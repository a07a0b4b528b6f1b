#include "analysis/flame_tree.hpp"

#include <algorithm>
#include <queue>

namespace jeheap::detail {
namespace {

/// Sums of these tell sets of paths apart, whatever the order of adding.
std::uint64_t fingerprint_of(PathId path) {
  return std::hash<std::string_view>{}(as_bytes(std::span<const PathId>(&path, 1)));
}

struct Branch {
  std::size_t parent = 0;
  RowId row = {};
  ChangeJudge::Part part = {};
  std::uint64_t fingerprint = 0;  ///< Of its paths.
  Amount ending = {};
};

/// Grows a tree from its heaviest tip, so that the light branches of a large profile are never built.
class TreeGrower {
 public:
  TreeGrower(const Paths& paths, const Table<StackId, Amount>& bytes, bool bottom_up, bool is_judged)
      : paths_(paths), bytes_(bytes), bottom_up_(bottom_up), is_judged_(is_judged) {
    Tip root;
    for (const PathId id : paths.rows.ids()) {
      if (id == PathId{}) continue;
      order_.emplace_back(RowId{}, id);
      add_path(id, root.branch);
    }
    root.end = order_.size();
    tips_.push(root);
  }

  std::vector<Branch> grow(std::size_t most) && {
    while (!tips_.empty() && branches_.size() < most) {
      const Tip tip = tips_.top();
      tips_.pop();
      branches_.push_back(tip.branch);
      split(tip);
    }
    return std::move(branches_);
  }

 private:
  /// A branch that is not in the tree yet. Its paths are those from `begin` to `end` in `order_`.
  struct Tip {
    Branch branch;
    std::size_t begin = 0;
    std::size_t end = 0;
    std::size_t depth = 0;

    bool operator<(const Tip& other) const {
      return std::tuple(weight_of(branch.part.amount), other.depth, other.begin) <
             std::tuple(weight_of(other.branch.part.amount), depth, begin);
    }
  };

  void add_path(PathId path, Branch& branch) const {
    branch.part.amount += paths_.amounts[path];
    if (bytes_.size() != 0) branch.part.bytes += bytes_[paths_.stacks[path]];
    if (is_judged_) branch.fingerprint += fingerprint_of(path);
  }

  /// Sorts the tip's paths by their next row, and makes a tip of each run.
  void split(const Tip& tip) {
    const auto members = std::span(order_).subspan(tip.begin, tip.end - tip.begin);
    for (auto& [next, id] : members) {
      const auto path = paths_.rows[id];
      next = tip.depth >= path.size() ? RowId{} : path[bottom_up_ ? tip.depth : path.size() - 1 - tip.depth];
    }
    // Along a trunk, all paths have the same next row.
    if (!std::ranges::is_sorted(members)) std::ranges::sort(members);
    for (std::size_t at = tip.begin; at < tip.end;) {
      Tip child{.branch = {branches_.size() - 1, order_[at].first}, .begin = at, .depth = tip.depth + 1};
      for (; at < tip.end && order_[at].first == child.branch.row; ++at) add_path(order_[at].second, child.branch);
      child.end = at;
      if (child.branch.row == RowId{})
        branches_.back().ending = child.branch.part.amount;
      else
        tips_.push(child);
    }
  }

  const Paths& paths_;
  const Table<StackId, Amount>& bytes_;
  bool bottom_up_;
  bool is_judged_;
  std::vector<std::pair<RowId, PathId>> order_;
  std::priority_queue<Tip> tips_;
  std::vector<Branch> branches_;
};

std::vector<Verdict> verdicts_of(const std::vector<Branch>& branches, const Paths& paths, const ChangeJudge& judge) {
  NumberMap<std::uint64_t> row_fingerprints;
  for (const PathId id : paths.rows.ids()) {
    if (id != PathId{}) row_fingerprints[index_of(paths.rows[id][0])] += fingerprint_of(id);
  }
  NumberMap<Verdict> settled = {{branches[0].fingerprint, judge.total.verdict}};
  for (const auto& [row, comparison] : judge.rows) settled[row_fingerprints[index_of(row)]] = comparison.verdict;

  std::vector<ChangeJudge::Part> family(branches.size());
  std::ranges::transform(branches, family.begin(), &Branch::part);
  std::vector<Verdict> verdicts;
  for (const Comparison& judged : judge.judge(family)) {
    const auto known = settled.find(branches[verdicts.size()].fingerprint);
    verdicts.push_back(known != settled.end() ? known->second : judged.verdict);
  }
  verdicts[0] = judge.total.verdict;
  return verdicts;
}

}  // namespace

FlameTrees::FlameTrees(View& view) : paths(collect_paths(view, true)), view_(view) {
  if (!view.data().is_diff()) return;
  if (const auto metric = judge_.emplace(view).bytes_metric) bytes_ = amounts_by_stack(view, *metric);
}

std::vector<FlameNode> FlameTrees::build(bool bottom_up, std::size_t most_nodes) const {
  const std::vector<Branch> branches =
      TreeGrower(paths, bytes_, bottom_up, judge_.has_value()).grow(judge_ ? largest : most_nodes);
  const std::vector<Verdict> verdicts =
      judge_ ? verdicts_of(branches, paths, *judge_) : std::vector(branches.size(), Verdict::noise);
  const Estimator estimator(view_.data(), view_.query().metric);
  std::vector<FlameNode> nodes;
  for (const Branch& branch : std::span(branches).first(std::min(branches.size(), most_nodes))) {
    nodes.push_back({branch.parent, branch.row, weight_of(branch.part.amount), weight_of(branch.ending),
                     estimator.net(branch.part.amount), verdicts[nodes.size()]});
  }
  return nodes;
}

}  // namespace jeheap::detail
