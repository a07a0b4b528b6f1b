#include <fmt/format.h>

#include <algorithm>
#include <jeheap/report.hpp>

#include "analysis/flame_tree.hpp"
#include "report/phrases.hpp"
#include "report/quoting.hpp"
#include "report/report.hpp"
#include "report/table.hpp"

namespace jeheap::detail {

namespace {

constexpr double width = 1200;
constexpr double margin = 10;
constexpr double top_margin = 56;
constexpr double row_height = 18;
constexpr double character_width = 7.3;

// Orange and blue stay apart for colour-blind readers.
std::string_view color_of(Verdict verdict) {
  constexpr std::array colors = {"#f5894a", "#6cb2eb", "#f3e3b5", "#dcdfe4"};
  return colors.at(index_of(verdict));
}

std::string color_of(std::string_view name) {
  const std::size_t hash = std::hash<std::string_view>{}(name);
  return fmt::format("#{:02x}{:02x}{:02x}", 240 + hash % 12, 165 + hash / 12 % 55, 105 + hash / 660 % 35);
}

}  // namespace

std::string draw_flame_graph(const Profile& profile, const Query& query) {
  const ProfileData& data = data_of(profile);
  const Query by_frame = grouped_by_frame(query);
  View view(data, by_frame);
  const std::vector<FlameNode> nodes = FlameTrees(view, collect_paths(view, true)).build(false);

  struct Place {
    double next_x = margin;  // for its next child
    double y = top_margin - row_height;
  };
  std::vector<Place> places(nodes.size());
  const double scale = (width - 2 * margin) / nodes[0].width;
  double bottom = top_margin;
  std::string frames;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const double size = nodes[i].width * scale;
    const Place place{places[nodes[i].parent].next_x, places[nodes[i].parent].y + row_height};
    places[nodes[i].parent].next_x += size;
    places[i] = place;
    if (!(size >= 0.2)) continue;
    bottom = std::max(bottom, place.y + row_height);
    const std::string_view name = i == 0 ? "all" : view.name(nodes[i].row);
    const std::string verdict = data.is_diff() ? fmt::format(", {}", to_string(nodes[i].verdict)) : "";
    frames += fmt::format(
        R"(<g><title>{}: {}{}</title><rect x="{:.2f}" y="{}" width="{:.2f}" height="{}" rx="2" fill="{}"/>)",
        escape_markup(name), with_interval(nodes[i].value, query.metric, data.is_diff()), verdict, place.next_x,
        place.y, std::max(0.2, size - 0.6), row_height - 1,
        data.is_diff() ? std::string(color_of(nodes[i].verdict)) : color_of(name));
    if (size > 30) {
      frames += fmt::format(R"(<text x="{:.2f}" y="{}">{}</text>)", place.next_x + 3, place.y + 13,
                            escape_markup(shortened(name, static_cast<std::size_t>((size - 6) / character_width))));
    }
    frames += "</g>\n";
  }

  const std::string_view key =
      data.is_diff() ? " Width is the mean of both sides. Orange grew, blue shrank, yellow is unsure, grey is noise."
                     : "";
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-family="DejaVu Sans Mono, Menlo, monospace" font-size="12" fill="#1b1f27">
<rect width="100%" height="100%" fill="#fff"/>
<text x="{2}" y="24" font-size="16" font-weight="bold">{3}</text>
<text x="{2}" y="43" fill="#565e6c">Callers are above their callees. Frames too thin to see are left out.{4}</text>
{5}</svg>
)",
      width, bottom + margin, margin, escape_markup(headline(data, query.metric, nodes[0].value)), key, frames);
}

}  // namespace jeheap::detail
