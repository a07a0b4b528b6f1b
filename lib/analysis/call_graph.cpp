#include "analysis/call_graph.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "model/modules.hpp"

namespace jeheap::detail {
namespace {

double size_of(const Edge& edge) { return std::abs(edge.amount.net()); }

/// Adds each path's amount to the keys of its items after the first. `key_of` is shown all items, in the order in which
/// they are stored. An item stays open while the paths share it, and gets their sum when it is closed. A key that
/// recurs in a path counts only where it comes first, unless `each_time` is set.
template <typename Item, typename KeyOf, typename AddTo>
void sum_along(const PrefixSequences<PathId, Item>& paths, const SharedTable<PathId, Amount>& amounts,
               std::size_t key_count, bool each_time, KeyOf key_of, AddTo add_to) {
  struct OpenItem {
    std::size_t key;
    Amount amount = {};  ///< Of the paths that end with it, and of the items after it that have been closed.
  };
  std::vector<OpenItem> open;
  std::vector<std::uint32_t> times_open(key_count);
  const auto close_from = [&](std::size_t depth) {
    Amount sum;
    for (; open.size() > depth; open.pop_back()) {
      sum += open.back().amount;
      if ((--times_open[open.back().key] == 0 || each_time) && open.size() > 1) add_to(open.back().key, sum);
    }
    if (!open.empty()) open.back().amount += sum;
  };
  for (const PathId path : paths.ids()) {
    close_from(paths.shared(path));
    for (const Item item : paths.own(path)) ++times_open[open.emplace_back(OpenItem{key_of(item)}).key];
    if (!open.empty()) open.back().amount += amounts[path];
  }
  close_from(0);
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
  std::vector<std::size_t> rows_before = {0};  // For each frame of the last stack, and for its end.
  for_each_stack(view, view.query().metric, [&](StackId stack, const Amount& amount) {
    if (!view.frames(stack, frames)) return;
    const std::size_t shared = paths.frames.shared(paths.frames.add(frames));
    rows_before.resize(shared + 1);
    rows.resize(rows_before.back());
    for (const SiteId site : std::span(frames).subspan(shared)) {
      if (rows.empty() || is_skipped[site] == 0) rows.push_back(paths.site_rows[site] = view.row(site));
      rows_before.push_back(rows.size());
    }
    if (frames.empty()) rows.push_back(view.intern(unknown_stack));
    paths.add(rows, amount, stack);
    if (index_of(rows[0]) >= paths.is_drawn.size()) paths.is_drawn.resize(view.row_count());
    paths.is_drawn[rows[0]] = 1;
  });
  // Graphviz's nodes are numbered by their rows, so those that are not drawn get theirs last.
  for (const PathId path : paths.frames.ids()) {
    for (const SiteId site : paths.frames.own(path)) paths.site_rows[site] = view.row(site);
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
  rollup.rows.resize(view.row_count());
  rollup.shared_frames.resize(view.data().stacks.size());
  StackId last = {};
  RowId row = {};
  SiteId charged = Rollup::no_frames;
  for (const PathId id : paths.rows.ids()) {
    if (id == PathId{}) continue;
    if (paths.frames.shared(id) == 0)
      charged = paths.frames.own(id).empty() ? Rollup::no_frames : paths.frames.own(id)[0];
    if (paths.rows.shared(id) == 0) row = paths.rows.own(id)[0];
    rollup.charge(view, paths.stacks[id], charged, row, paths.amounts[id]);
    rollup.rows[row].self += paths.amounts[id];
    if (index_of(std::exchange(last, paths.stacks[id])) + 1 == index_of(paths.stacks[id]))
      rollup.shared_frames[last] = static_cast<std::uint8_t>(std::min<std::size_t>(paths.frames.shared(id), UINT8_MAX));
  }
  for (RowSums& sums : rollup.rows) sums.cumulative = sums.self;
  sum_along(
      paths.frames, paths.amounts, view.row_count(), false,
      [&](SiteId site) { return index_of(paths.site_rows[site]); },
      [&](std::size_t key, const Amount& sum) { rollup.rows[static_cast<RowId>(key)].cumulative += sum; });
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

// The innermost row of a path calls nothing, and has call 0.
Calls::Calls(const Paths& paths) : paths_(paths), callers_and_callees_(1) {
  NumberMap<std::uint32_t> known;
  std::vector<RowId> open = {RowId{}};
  for (const PathId path : paths.rows.ids()) {
    open.resize(paths.rows.shared(path) + 1);
    for (const RowId caller : paths.rows.own(path)) {
      const auto add_call = [&] {
        callers_and_callees_.emplace_back(caller, open.back());
        return static_cast<std::uint32_t>(callers_and_callees_.size() - 1);
      };
      call_of_row_.push_back(open.size() > 1 ? known.find_or_make(pair_key(caller, open.back()), add_call) : 0);
      open.push_back(caller);
    }
  }
}

std::vector<Edge> Calls::edges(bool each_time) const {
  std::vector<Edge> edges;
  edges.reserve(callers_and_callees_.size());
  for (const auto& [caller, callee] : std::span(callers_and_callees_).subspan(1)) edges.push_back({caller, callee});
  const std::uint32_t* next = call_of_row_.begin();
  sum_along(
      paths_.rows, paths_.amounts, callers_and_callees_.size(), each_time, [&](RowId) { return *next++; },
      [&](std::size_t call, const Amount& sum) { edges[call - 1].amount += sum; });
  return edges;
}

std::pair<std::vector<Edge>, std::size_t> Calls::heaviest(std::size_t count) const {
  const std::vector<Edge> all = edges();
  std::vector<Edge> heaviest(std::min(count, all.size()));
  std::ranges::partial_sort_copy(all, heaviest, std::greater(), size_of, size_of);
  const std::size_t others = all.size() - heaviest.size();
  return {std::move(heaviest), others};
}

std::vector<Edge> collect_edges(const Paths& paths, bool each_time) {
  std::vector<Edge> edges = Calls(paths).edges(each_time);
  std::ranges::stable_sort(edges, std::greater(), size_of);
  return edges;
}

Table<RowId, RowSums> sum_rows(const Paths& paths, std::size_t row_count) {
  SelfAndCumulative<RowId> sums(row_count);
  paths.rows.for_each([&](PathId id, std::span<const RowId> rows) { sums.add(rows, paths.amounts[id]); });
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
