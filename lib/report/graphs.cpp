#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <jeheap/report.hpp>

#include "base/transformed.hpp"
#include "report/callgrind.hpp"
#include "report/phrases.hpp"
#include "report/quoting.hpp"
#include "report/report.hpp"

namespace jeheap::detail {

namespace {

std::vector<RowId> by_cumulative_size(const Table<RowId, RowSums>& rows) {
  std::vector<RowId> ranked = transformed(rows.ids(), std::identity());
  // Of equals, the one that allocates goes first. Otherwise the order of the dump's stacks would choose.
  std::ranges::stable_sort(ranked, std::greater(), [&](RowId row) {
    return std::pair(std::abs(rows[row].cumulative.net()), std::abs(rows[row].self.net()));
  });
  return ranked;
}

}  // namespace

std::string draw_call_graph(const Profile& profile, const Query& query) {
  const ProfileData& data = data_of(profile);
  const Query by_frame = grouped_by_frame(query);
  View view(data, by_frame);
  const ViewPaths paths = collect_paths(view, true);
  // The figures are those of `top`. The paths leave out some frames, which get no node.
  const std::size_t row_count = view.row_count();
  Rollup rollup(view, query.metric);
  Table<RowId, RowSums>& rows = rollup.rows;
  rows.resize(row_count);
  double scale = 0;
  for (const RowSums& row : rows) scale += std::abs(row.self.net());
  const GraphLimits limits = query.limit == 0 ? GraphLimits() : GraphLimits{.nodes = query.limit, .node_share = 0};
  const Graph graph = prune_graph(by_cumulative_size(rows), rows, collect_edges(paths), scale, limits);
  const auto value = [&](const Amount& amount) {
    return (data.is_diff() ? format_change : format_value)(amount.net(), query.metric);
  };

  std::string text = fmt::format(
      "digraph heap {{\n  labelloc=t; fontname=Helvetica; label=\"{}\\nThe {} largest of {} nodes\";\n"
      "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica];\n  edge [fontname=Helvetica, fontsize=10, "
      "color=gray40];\n",
      escape_dot(headline(data, query.metric, Estimator(data, query.metric).net(rollup.total))), graph.nodes.size(),
      row_count - 1);
  for (const RowId row : graph.nodes) {
    const double share = std::sqrt(std::abs(rows[row].self.net()) / scale);
    text +=
        fmt::format("  n{} [label=\"{}\\n{} of {}\", fontsize={:.1f}, fillcolor=\"{} {:.2f} 0.98\"];\n", index_of(row),
                    escape_dot(view.name(row).substr(0, 300)), value(rows[row].self), value(rows[row].cumulative),
                    10 + 14 * share, rows[row].self.net() < 0 ? 0.58 : 0.08, 0.7 * share);
  }
  for (const Edge& edge : graph.edges) {
    text += fmt::format("  n{} -> n{} [label=\" {}\", penwidth={:.1f}];\n", index_of(edge.caller),
                        index_of(edge.callee), value(edge.amount), 1 + 4 * std::abs(edge.amount.net()) / scale);
  }
  return text + "}\n";
}

std::string draw_callgrind(const Profile& profile, const Query& query) {
  const ProfileData& data = data_of(profile);
  Query by_line = query;
  by_line.by = GroupBy::line;
  View view(data, by_line);
  const ViewPaths paths = collect_paths(view, false);
  Table<RowId, SourcePlace> places;
  for (const SiteId site : view.sites().all().ids()) view.row(site);
  places.resize(view.row_count());
  for (const RowId row : places.ids()) places[row].function = view.name(row);
  for (const SiteId site : view.sites().all().ids()) {
    if (const Frame* frame = view.sites()[site].frame) {
      places[view.row(site)] = {view.sites().label(site, query.full_names), std::string(data.text(frame->file)),
                                frame->line};
    }
  }
  const std::string_view unit = counts_bytes(query.metric) ? "Bytes" : "Objects";
  return "# callgrind format\n" +
         write_callgrind(paths, places, data.is_diff() ? fmt::format("{0}Before {0}After", unit) : std::string(unit),
                         data.is_diff());
}

}  // namespace jeheap::detail
