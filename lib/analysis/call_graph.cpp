#include "analysis/call_graph.hpp"

#include <algorithm>
#include <cmath>
#include <queue>
#include <tuple>
#include <utility>

#include "analysis/combined_stacks.hpp"

namespace jeheap::detail {
namespace {

// Grows a tree from its heaviest tip, so that the light branches of a large profile are never built.
class TreeBuilder {
 public:
  TreeBuilder(const Paths& paths, bool bottom_up) : paths_(paths), bottom_up_(bottom_up) {
    Tip root;
    for (const PathId id : paths.rows.ids()) {
      if (id != PathId{}) order_.emplace_back(RowId{}, id);
      root.node.amount += paths.amounts[id];
    }
    root.end = order_.size();
    tips_.push(root);
  }

  std::vector<TreeNode> grow(std::size_t most_nodes) && {
    while (!tips_.empty() && nodes_.size() < most_nodes) {
      const Tip tip = tips_.top();
      tips_.pop();
      nodes_.push_back(tip.node);
      split(tip);
    }
    return std::move(nodes_);
  }

 private:
  struct Tip {
    TreeNode node;
    std::size_t begin = 0;  // its paths, in `order_`
    std::size_t end = 0;
    std::size_t depth = 0;

    bool operator<(const Tip& other) const {
      return std::tuple(weight_of(node.amount), other.depth, other.begin) <
             std::tuple(weight_of(other.node.amount), depth, begin);
    }
  };

  void split(const Tip& tip) {
    const auto members = std::span(order_).subspan(tip.begin, tip.end - tip.begin);
    for (auto& [next, id] : members) {
      const auto path = paths_.rows[id];
      next = tip.depth >= path.size() ? RowId{} : path[bottom_up_ ? tip.depth : path.size() - 1 - tip.depth];
    }
    std::ranges::sort(members);
    for (std::size_t at = tip.begin; at < tip.end;) {
      Tip child{.node = {nodes_.size() - 1, order_[at].first, {}, {}}, .begin = at, .depth = tip.depth + 1};
      for (; at < tip.end && order_[at].first == child.node.row; ++at)
        child.node.amount += paths_.amounts[order_[at].second];
      child.end = at;
      if (child.node.row == RowId{})
        nodes_.back().ending = child.node.amount;
      else
        tips_.push(child);
    }
  }

  const Paths& paths_;
  bool bottom_up_;
  std::vector<std::pair<RowId, PathId>> order_;
  std::priority_queue<Tip> tips_;
  std::vector<TreeNode> nodes_;
};

}  // namespace

Paths collect_paths(View& view, bool compact) {
  const ProfileData& data = view.data();
  const Table<StackId, Amount> amounts = amounts_by_stack(view, view.query().metric);
  // A nameless frame matches nothing in another build, and would part all that it calls into a fall and a rise.
  Table<ModuleId, bool> rebuilt;
  for (const ModuleId id : data.modules.ids()) rebuilt.add(has_other_build(data, id));
  const auto is_skipped = [&](SiteId id) {
    const Site& site = view.sites()[id];
    return compact && ((site.standard && !view.query().keep_std) ||
                       (site.frame == nullptr && rebuilt[data.locations[site.location].module]));
  };

  Paths paths;
  std::vector<SiteId> frames;
  std::vector<RowId> rows;
  for (const StackId stack : data.stacks.ids()) {
    if (amounts[stack].is_zero() || !view.frames(stack, frames)) continue;
    rows.clear();
    for (const SiteId site : frames) {
      if (rows.empty() || !is_skipped(site)) rows.push_back(view.row(site));
    }
    if (rows.empty()) rows.push_back(view.intern(unknown_stack));
    paths.add(rows, amounts[stack]);
  }
  return paths;
}

std::vector<TreeNode> build_tree(const Paths& paths, bool bottom_up, std::size_t most_nodes) {
  return TreeBuilder(paths, bottom_up).grow(most_nodes);
}

std::vector<Edge> collect_edges(const Paths& paths, bool each_time) {
  std::vector<Edge> edges;
  NumberMap<std::pair<std::size_t, PathId>> known;  // each edge's place, and the last path that had it
  for (const PathId id : paths.rows.ids()) {
    const auto path = paths.rows[id];
    for (std::size_t i = 1; i < path.size(); ++i) {
      const auto [entry, added] = known.try_emplace(pair_key(path[i], path[i - 1]), edges.size(), PathId{});
      if (added) edges.push_back({path[i], path[i - 1]});
      if (std::exchange(entry.value().second, id) != id || each_time)
        edges[entry->second.first].amount += paths.amounts[id];
    }
  }
  std::ranges::stable_sort(edges, std::greater(), [](const Edge& edge) { return std::abs(edge.amount.net()); });
  return edges;
}

Table<RowId, RowSums> sum_rows(const Paths& paths, std::size_t row_count) {
  Table<RowId, RowSums> rows(row_count);
  Table<RowId, PathId> last_path(row_count);
  for (const PathId id : paths.rows.ids()) {
    if (id != PathId{}) rows[paths.rows[id][0]].self += paths.amounts[id];
    for (const RowId row : paths.rows[id]) {
      if (std::exchange(last_path[row], id) != id) rows[row].cumulative += paths.amounts[id];
    }
  }
  return rows;
}

Graph prune_graph(std::vector<RowId> ranked, const Table<RowId, RowSums>& rows, std::vector<Edge> edges, double total,
                  const GraphLimits& limits) {
  if (ranked.size() > limits.nodes) ranked.resize(limits.nodes);
  std::erase_if(
      ranked, [&](RowId row) { return std::abs(rows[row].cumulative.net()) <= std::trunc(limits.node_share * total); });
  struct Degrees {
    bool shown = false;
    std::size_t in = 0;
    std::size_t out = 0;
  };
  Table<RowId, Degrees> degrees(rows.size());
  for (const RowId row : ranked) degrees[row].shown = true;
  std::erase_if(edges, [&](const Edge& edge) {
    Degrees& from = degrees[edge.caller];
    Degrees& to = degrees[edge.callee];
    const bool minor = std::abs(edge.amount.net()) <= std::trunc(limits.edge_share * total) ||
                       from.out >= limits.degree || to.in >= limits.degree;
    if (!from.shown || !to.shown || (to.in > 0 && minor)) return true;
    ++from.out;
    ++to.in;
    return false;
  });
  return {std::move(ranked), std::move(edges)};
}

}  // namespace jeheap::detail
