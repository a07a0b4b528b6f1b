#include "analysis/call_graph.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "model/modules.hpp"

namespace jeheap::detail {
namespace {

double size_of(const Edge& edge) { return std::abs(edge.amount.net()); }

std::vector<Edge> edges_as_met(const Paths& paths, bool each_time) {
  std::vector<Edge> edges;
  NumberMap<std::pair<std::uint32_t, PathId>> known;  // each edge's place, and the last path that had it
  for (const PathId id : paths.rows.ids()) {
    const auto path = paths.rows[id];
    for (std::size_t i = 1; i < path.size(); ++i) {
      const auto [entry, added] =
          known.try_emplace(pair_key(path[i], path[i - 1]), static_cast<std::uint32_t>(edges.size()), PathId{});
      if (added) edges.push_back({path[i], path[i - 1]});
      if (std::exchange(entry.value().second, id) != id || each_time)
        edges[entry->second.first].amount += paths.amounts[id];
    }
  }
  return edges;
}

}  // namespace

Paths collect_paths(View& view, bool compact) {
  const ProfileData& data = view.data();
  const Table<StackId, Amount> amounts = amounts_by_stack(view, view.query().metric);
  // A nameless frame matches nothing in another build, and would part all that it calls into a fall and a rise.
  Table<ModuleId, bool> rebuilt;
  const Counterparts counterparts(data.modules);
  for (const ModuleId id : data.modules.ids()) rebuilt.add(counterparts.has_other_build(id));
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
    paths.add(rows, amounts[stack], stack);
  }
  return paths;
}

std::vector<Edge> collect_edges(const Paths& paths, bool each_time) {
  std::vector<Edge> edges = edges_as_met(paths, each_time);
  std::ranges::stable_sort(edges, std::greater(), size_of);
  return edges;
}

std::pair<std::vector<Edge>, std::size_t> heaviest_edges(const Paths& paths, std::size_t count) {
  const std::vector<Edge> all = edges_as_met(paths, false);
  std::vector<Edge> heaviest(std::min(count, all.size()));
  std::ranges::partial_sort_copy(all, heaviest, std::greater(), size_of, size_of);
  const std::size_t others = all.size() - heaviest.size();
  return {std::move(heaviest), others};
}

Table<RowId, RowSums> sum_rows(const Paths& paths, std::size_t row_count) {
  SelfAndCumulative<RowId> sums(row_count);
  for (const PathId id : paths.rows.ids()) sums.add(paths.rows[id], paths.amounts[id]);
  return std::move(sums.rows);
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
