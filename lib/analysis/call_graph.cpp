#include "analysis/call_graph.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "model/modules.hpp"

namespace jeheap::detail {
namespace {

double size_of(const Edge& edge) { return std::abs(edge.amount.net()); }

/// Adds up calls along paths. jemalloc sorts its stacks, so each mostly starts as the last did. A call therefore stays
/// open while the paths share it, and gets their sum when it is closed.
class EdgeSums {
 public:
  explicit EdgeSums(bool each_time) : each_time_(each_time) {}

  /// The path must last until the next call.
  void add(std::span<const RowId> path, const Amount& amount) {
    const auto shared_rows = static_cast<std::size_t>(std::ranges::mismatch(path, last_).in1 - path.begin());
    close_from(std::max<std::size_t>(shared_rows, 1) - 1);
    for (std::size_t i = open_.size() + 1; i < path.size(); ++i) {
      const auto [place, added] =
          places_.try_emplace(pair_key(path[i], path[i - 1]), static_cast<std::uint32_t>(edges_.size()));
      if (added) edges_.push_back({path[i], path[i - 1]}), times_open_.push_back(0);
      ++times_open_[place->second];
      open_.push_back({place->second});
    }
    if (!open_.empty()) open_.back().amount += amount;
    last_ = path;
  }

  /// In the order met.
  std::vector<Edge> finish() && {
    close_from(0);
    return std::move(edges_);
  }

 private:
  struct OpenCall {
    std::uint32_t edge;
    Amount amount = {};  ///< Of the paths that end with it, and of the calls after it that have been closed.
  };

  void close_from(std::size_t depth) {
    for (; open_.size() > depth; open_.pop_back()) {
      const OpenCall& call = open_.back();
      if (--times_open_[call.edge] == 0 || each_time_) edges_[call.edge].amount += call.amount;
      if (open_.size() > 1) open_[open_.size() - 2].amount += call.amount;
    }
  }

  bool each_time_;
  std::vector<Edge> edges_;
  std::vector<std::uint32_t> times_open_;  ///< For each edge, which may recur in a path.
  NumberMap<std::uint32_t> places_;
  std::vector<OpenCall> open_;
  std::span<const RowId> last_;
};

std::vector<Edge> edges_as_met(const Paths& paths, bool each_time) {
  EdgeSums sums(each_time);
  for (const PathId id : paths.rows.ids()) sums.add(paths.rows[id], paths.amounts[id]);
  return std::move(sums).finish();
}

}  // namespace

ViewPaths collect_paths(View& view, bool compact) {
  const ProfileData& data = view.data();
  // A nameless frame matches nothing in another build, and would part all that it calls into a fall and a rise.
  Table<ModuleId, bool> rebuilt;
  const Counterparts counterparts(data.modules);
  for (const ModuleId id : data.modules.ids()) rebuilt.add(counterparts.has_other_build(id));
  Table<SiteId, std::uint8_t> is_skipped;
  for (const Site& site : view.sites().all()) {
    is_skipped.add(compact && ((site.standard && !view.query().keep_std) ||
                               (site.frame == nullptr && rebuilt[data.locations[site.location].module])));
  }

  ViewPaths paths;
  paths.site_rows.resize(is_skipped.size());
  std::vector<SiteId> frames;
  std::vector<RowId> rows;
  std::vector<SiteId> skipped;
  for_each_stack(view, view.query().metric, [&](StackId stack, const Amount& amount) {
    if (!view.frames(stack, frames)) return;
    rows.resize(frames.size() + 1);
    skipped.clear();
    RowId* end = rows.data();
    for (const SiteId site : frames) {
      if (end == rows.data() || is_skipped[site] == 0)
        *end++ = paths.site_rows[site] = view.row(site);
      else
        skipped.push_back(site);
    }
    if (frames.empty()) *end++ = view.intern(unknown_stack);
    paths.add({rows.data(), end}, amount, stack);
    paths.skipped.add(skipped);
    paths.charged.add(frames.empty() ? Rollup::no_frames : frames[0]);
    if (index_of(rows[0]) >= paths.is_drawn.size()) paths.is_drawn.resize(view.row_count());
    paths.is_drawn[rows[0]] = 1;
  });
  // Graphviz's nodes are numbered by their rows, so those that are not drawn get theirs last.
  for (const PathId path : paths.skipped.ids()) {
    for (const SiteId site : paths.skipped[path]) paths.site_rows[site] = view.row(site);
  }
  paths.is_drawn.resize(view.row_count());
  for (const SiteId site : is_skipped.ids()) {
    if (is_skipped[site] == 0 && paths.site_rows[site] != RowId{}) paths.is_drawn[paths.site_rows[site]] = 1;
  }
  return paths;
}

Rollup roll_up(const View& view, const ViewPaths& paths) {
  Rollup rollup(view.data());
  for (const SiteId site : paths.site_rows.ids()) {
    if (paths.site_rows[site] != RowId{}) rollup.meet(view, site);
  }
  SelfAndCumulative<RowId> sums;
  std::vector<RowId> skipped;
  for (const PathId id : paths.rows.ids()) {
    if (id == PathId{}) continue;
    skipped.clear();
    for (const SiteId site : paths.skipped[id]) skipped.push_back(paths.site_rows[site]);
    rollup.charge(view, paths.stacks[id], paths.charged[id], paths.rows[id][0], paths.amounts[id]);
    sums.add(paths.rows[id], paths.amounts[id], skipped);
  }
  rollup.rows = std::move(sums.rows);
  return rollup;
}

bool reweigh(const View& view, Paths& paths) {
  std::size_t next = 1;
  bool has_others = false;
  std::vector<SiteId> frames;
  for_each_stack(view, view.query().metric, [&](StackId stack, const Amount& amount) {
    if (next < paths.stacks.size() && paths.stacks[static_cast<PathId>(next)] == stack)
      paths.amounts[static_cast<PathId>(next++)] = amount;
    else
      has_others = has_others || view.frames(stack, frames);
  });
  return !has_others && next == paths.stacks.size();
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
