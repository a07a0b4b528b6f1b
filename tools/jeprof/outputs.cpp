#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "jeprof/selection.hpp"
#include "report/callgrind.hpp"
#include "report/quoting.hpp"

namespace jeheap::jeprof {

using namespace detail;

namespace {

template <typename Key>
std::vector<RowId> ranked_by(const Selection& selection, const Table<RowId, RowSums>& rows, Key key) {
  std::vector<RowId> ranked;
  for (const RowId row : rows.ids()) {
    if (rows[row].self.net() != 0 || rows[row].cumulative.net() != 0) ranked.push_back(row);
  }
  std::ranges::sort(ranked, {}, [&](RowId row) { return std::pair(-key(rows[row]), selection.name(row)); });
  return ranked;
}

double sum_of_self(const Table<RowId, RowSums>& rows) {
  Amount sum;
  for (const RowSums& row : rows) sum += row.self;
  return sum.net();
}

std::string node_label(std::string_view name) {
  return replace_all(replace_all(escape_dot(name), "::", " "), " ", "\\n");
}

std::string node_line(const Selection& selection, const Options& options, RowId row, const RowSums& sums,
                      double total) {
  const double self = sums.self.net();
  const double cumulative = sums.cumulative.net();
  const std::string of =
      self == cumulative ? "" : fmt::format("\\rof {} ({})", selection.figure(cumulative), percent(cumulative, total));
  const std::string_view style = !options.heapcheck || self == 0 ? ""
                                 : self > 0                      ? ",style=filled,fillcolor=gray"
                                                                 : ",peripheries=3";
  return fmt::format("[label=\"{}\\n{} ({}){}\\r\",shape=box,fontsize={:.1f}{}];\n", node_label(selection.name(row)),
                     selection.figure(self), percent(self, total), of,
                     8 + (total > 0 ? 50 * std::sqrt(std::abs(self / total)) : 0), style);
}

}  // namespace

std::string total_line(const Profile& profile, const Options& options) {
  const Selection selection(profile, options);
  if (selection.total() == 0) return {};
  return fmt::format("Total{}: {} {}\n", options.thread ? fmt::format(" (t{})", *options.thread) : "",
                     selection.figure(selection.total()), selection.unit());
}

std::string share_kept(const Profile& profile, const Options& options) {
  const Selection selection(profile, options);
  double kept = 0;
  for (const Selection::Stack& stack : selection.stacks()) kept += stack.amount.net();
  return fmt::format("{} {} of {} ({})", selection.figure(kept), selection.unit(), selection.figure(selection.total()),
                     percent(kept, selection.total()));
}

std::string text(const Profile& profile, const Options& options, std::size_t row_limit) {
  Selection selection(profile, options);
  const Paths paths = selection.paths();
  const Table<RowId, RowSums> rows = sum_rows(paths, selection.row_count());
  std::vector<RowId> ranked = ranked_by(
      selection, rows, [&](const RowSums& row) { return (options.cumulative ? row.cumulative : row.self).net(); });
  if (row_limit != 0 && ranked.size() > row_limit) ranked.resize(row_limit);

  std::string result;
  const double total = sum_of_self(rows);
  double running = 0;
  for (const RowId row : ranked) {
    const double self = rows[row].self.net();
    const double cumulative = rows[row].cumulative.net();
    running += self;
    result += fmt::format("{:>8} {:>6} {:>6} {:>8} {:>6} {}\n", selection.figure(self), percent(self, total),
                          percent(running, total), selection.figure(cumulative), percent(cumulative, total),
                          selection.name(row));
  }
  return result;
}

std::string collapsed(const Profile& profile, const Options& options) {
  const Selection selection(profile, options);
  std::map<std::vector<LocationId>, Amount> stacks;
  for (const Selection::Stack& stack : selection.stacks()) stacks[stack.locations] += stack.amount;
  std::string result;
  for (const auto& [locations, amount] : stacks) {
    std::string path = locations.empty() ? std::string(unknown_stack) : "";
    for (auto location = locations.rbegin(); location != locations.rend(); ++location) {
      const auto& labels = selection.labels(*location);
      for (auto label = labels.rbegin(); label != labels.rend(); ++label) {
        std::string name = label->full_name;
        std::ranges::replace(name, ';', ':');
        path += fmt::format("{}{}{}", path.empty() ? "" : ";", name, label == labels.rbegin() ? "" : "[inline]");
      }
    }
    result += fmt::format("{} {:.0f}\n", path, std::trunc(amount.net()) + 0.0);
  }
  return result;
}

std::string callgrind(const Profile& profile, const Options& options) {
  const Selection selection(profile, options);
  const ProfileData& data = selection.data();
  // Each location is a row, under its outermost function.
  Table<RowId, SourcePlace> places;
  for (const LocationId id : data.locations.ids()) {
    const auto chain = data.chains[data.locations[id].chain];
    places.add({selection.labels(id).back().name, chain.empty() ? "" : std::string(data.text(chain.back().file)),
                chain.empty() ? 0 : chain.back().line});
  }
  const RowId unknown = places.add({std::string(unknown_stack), "", 0});
  Paths paths;
  for (const Selection::Stack& stack : selection.stacks()) {
    std::vector<RowId> path(std::max<std::size_t>(stack.locations.size(), 1), unknown);
    std::ranges::transform(stack.locations, path.begin(), [](LocationId id) { return static_cast<RowId>(id); });
    paths.add(path, stack.amount);
  }
  return write_callgrind(paths, places, "Hits", false);
}

Drawing graph(const Profile& profile, const Options& options, std::string_view format) {
  Selection selection(profile, options);
  const Paths paths = selection.paths();
  const Table<RowId, RowSums> rows = sum_rows(paths, selection.row_count());
  const double total = sum_of_self(rows);
  const Graph graph =
      prune_graph(ranked_by(selection, rows, [](const RowSums& row) { return std::abs(row.cumulative.net()); }), rows,
                  collect_edges(paths, true), total, options.graph);
  if (graph.nodes.empty()) return {{}, "No nodes to print\n"};

  const std::string program = escape_dot(options.program);
  const std::string node_limit = selection.figure(std::trunc(options.graph.node_share * total));
  const std::string edge_limit = selection.figure(std::trunc(options.graph.edge_share * total));
  std::string dot = fmt::format(
      "digraph \"{0}; {1} {2}\" {{\n{3}node [width=0.375,height=0.25];\nLegend "
      "[shape=box,fontsize=24,shape=plaintext,label=\"{0}\\l"
      "Total {2}: {1}\\lFocusing on: {4}\\lDropped nodes with <= {5} abs({2})\\lDropped edges with <= {6} {2}\\l\"];\n",
      program, selection.figure(selection.total()), selection.unit(), format == "pdf" ? "size=\"8,11\"\n" : "",
      selection.figure(total), node_limit, edge_limit);
  Table<RowId, std::size_t> numbers(rows.size());
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    numbers[graph.nodes[i]] = i + 1;
    dot += fmt::format("N{} {}", i + 1, node_line(selection, options, graph.nodes[i], rows[graph.nodes[i]], total));
  }
  for (const Edge& edge : graph.edges) {
    const double value = edge.amount.net();
    const double width = std::clamp(total != 0 ? 6 * std::abs(value / total) : 0, format == "svg" ? 1.0 : 0.0, 2.0);
    dot += fmt::format("N{} -> N{} [label={}, weight={:.0f}, style=\"setlinewidth({:f}){}\"];\n", numbers[edge.caller],
                       numbers[edge.callee], selection.figure(value),
                       std::trunc(std::min(std::pow(std::abs(value), 0.7), 1e5)), width,
                       contains(selection.name(edge.callee), "(inline)") ? ",dashed" : "");
  }
  return {dot + "}\n", fmt::format("Dropping nodes with <= {0} {1}; edges with <= {2} abs({1})\n", node_limit,
                                   selection.unit(), edge_limit)};
}

}  // namespace jeheap::jeprof
