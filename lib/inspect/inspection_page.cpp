// The report page of an inspection: its profile, with the holders as a tree.
#include <jeheap/report.hpp>

#include "inspect/inspection.hpp"
#include "inspect/inspection_phrases.hpp"
#include "report/page_json.hpp"
#include "report/table.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t longest_holder_name = 2000;

Json branch_of(std::string_view name, std::uint64_t bytes, std::uint64_t objects) {
  return {{"name", shortened(name, longest_holder_name)},
          {"bytes", bytes},
          {"objects", objects},
          {"lines", Json::array()},
          {"parts", Json::array()}};
}

Json holder_branch(const Holder& holder, bool is_lost) {
  Json branch = branch_of(is_lost ? "nothing" : holder.name, holder.bytes, holder.objects);
  branch["kind"] = is_lost ? "lost" : describe(holder.kind);
  if (holder.change) branch["change"] = *holder.change;
  if (const std::string pinning = describe_pinning(holder); !pinning.empty()) branch["lines"].push_back(pinning);
  std::uint64_t bytes = holder.bytes;
  std::uint64_t objects = holder.objects;
  for (const ObjectGroup& part : holder.parts) {
    std::vector<std::string> lines = {is_lost ? describe_objects(part) : describe_path(part)};
    add_site_lines(part, "", lines);
    // A holder that has no members is its own one part.
    if (!is_lost && holder.parts.size() == 1 && part.name == holder.name && part.objects == holder.objects) {
      for (const Json& line : page_lines(lines)) branch["lines"].push_back(line);
      return branch;
    }
    const std::string name = is_lost ? "objects " + std::string(describe_way_of_loss(part)) : part.name;
    branch["parts"].emplace_back(branch_of(name, part.bytes, part.objects))["lines"] = page_lines(lines);
    bytes -= part.bytes;
    objects -= part.objects;
  }
  if (objects > 0 && !holder.parts.empty()) branch["parts"].push_back(branch_of("(smaller members)", bytes, objects));
  return branch;
}

Json holders_of(const Inspection& inspection, std::size_t most) {
  Json tree = Json::array();
  std::size_t left_out = 0;
  for (const Holder* holder : holders_by_concern(inspection)) {
    const bool is_lost = holder == &inspection.lost;
    if (is_lost && holder->objects == 0 && holder->change.value_or(0) == 0) continue;
    if (tree.size() < most || is_lost)
      tree.push_back(holder_branch(*holder, is_lost));
    else
      ++left_out;
  }
  std::vector<std::string> lines = {inspection_headline(inspection)};
  if (inspection.lost.change) lines.push_back(describe_change_since_base(inspection));
  lines.push_back(inspection_remarks(inspection));
  return {{"lines", page_lines(lines)},
          {"tree", std::move(tree)},
          {"leftOut", left_out},
          {"warnings", page_warnings(inspection.warning_details)}};
}

}  // namespace

std::string inspection_page(const Inspection& inspection) {
  const PageOptions options{.query = {.keep_std = true},
                            .title = inspection.profile.name() + ": what holds the memory"};
  std::size_t most = 2000;
  std::string holders = embedded(holders_of(inspection, most));
  while (holders.size() > largest_page_holders && most > 0) holders = embedded(holders_of(inspection, most /= 2));
  // The core library draws the page, and leaves this element empty.
  constexpr std::string_view place = R"(<script id="inspection" type="application/json">)";
  std::string page = to_html(inspection.profile, options);
  return page.insert(page.find(place) + place.size(), holders);
}

}  // namespace jeheap::detail
