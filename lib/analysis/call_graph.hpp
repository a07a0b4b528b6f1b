#pragma once

#include <cstddef>
#include <vector>

#include "analysis/rollup.hpp"
#include "base/prefix_sequences.hpp"

// The shapes that graphs are drawn from.
namespace jeheap::detail {

enum class PathId : std::uint32_t {};

/// Stacks as rows, innermost first, with their values. None is empty.
struct Paths {
  PrefixSequences<PathId, RowId> rows;
  SharedTable<PathId, Amount> amounts;
  Table<PathId, StackId> stacks{1};

  Paths() { amounts.resize(1); }

  void add(std::span<const RowId> path, const Amount& amount, StackId stack = {}) {
    stacks.add(stack);
    rows.add(path);
    amounts.add(amount);
  }
};

/// A view's paths, with what its table needs beside them.
struct ViewPaths : Paths {
  PrefixSequences<PathId, SiteId> frames;  ///< With those that the rows skip.
  Table<SiteId, RowId> site_rows;          ///< None for a site that is in no stack.
  Table<RowId, std::uint8_t> is_drawn;     ///< Whether a row is on any path.
};

/// With `compact`, the standard library's frames are skipped between the others too, unless the query keeps them.
ViewPaths collect_paths(View& view, bool compact);

/// Gives paths that were collected for another metric the values of the view's. Returns false, and leaves them of no
/// use, unless the same stacks have a value in both, as they do for a heap's bytes and its objects.
bool reweigh(const View& view, Paths& paths);

/// The same as `Rollup(view, metric)` for a view that groups by frames, without another look at each stack.
Rollup roll_up(const View& view, const ViewPaths& paths);

/// How much room an amount takes in a picture. In a diff both sides count, so that what vanished still shows.
inline double weight_of(const Amount& amount) { return amount.now.value + amount.base.value; }

struct Edge {
  RowId caller = {};
  RowId callee = {};
  Amount amount = {};
};

/// The calls along some paths, which must outlive this. Finding them is most of the work, and serves any amounts that
/// the paths are given later.
class Calls {
 public:
  explicit Calls(const Paths& paths);

  /// In the order met. A call that recurs in a stack counts once, unless `each_time` is set.
  [[nodiscard]] std::vector<Edge> edges(bool each_time = false) const;
  /// The heaviest `count` of those, in order, and how many others there are.
  [[nodiscard]] std::pair<std::vector<Edge>, std::size_t> heaviest(std::size_t count) const;

 private:
  const Paths& paths_;
  std::vector<std::pair<RowId, RowId>> callers_and_callees_;
  SharedRows<std::uint32_t> call_of_row_;  ///< For each row that a path stores, the call that it makes.
};

/// All of their edges, heaviest first.
std::vector<Edge> collect_edges(const Paths& paths, bool each_time = false);

/// Each row's self and cumulative values.
Table<RowId, RowSums> sum_rows(const Paths& paths, std::size_t row_count);

struct GraphLimits {
  std::size_t nodes = 80;
  double node_share = 0.005;
  double edge_share = 0.001;
  std::size_t degree = 8;
};

struct Graph {
  std::vector<RowId> nodes;  ///< By cumulative size.
  std::vector<Edge> edges;
};

/// The part of a graph that is worth drawing. Each node keeps its heaviest caller. `ranked` are the rows by size.
Graph prune_graph(std::vector<RowId> ranked, const Table<RowId, RowSums>& rows, std::vector<Edge> edges, double total,
                  const GraphLimits& limits);

}  // namespace jeheap::detail
