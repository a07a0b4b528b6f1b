#include "base/fail.hpp"
#include "base/tables.hpp"
#include "inspect/inspection.hpp"
#include "report/json.hpp"

namespace jeheap::detail {
namespace {

constexpr std::array<std::string_view, 4> holder_kinds = {"global", "stack", "thread_local", "mapping"};

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json json_of_group(const ObjectGroup& group) {
  Json path = Json::array();
  for (const ObjectGroup::Step& step : group.path) path.push_back({{"bytes", step.bytes}, {"pointers", step.pointers}});
  Json sites = Json::array();
  for (const SiteShare& site : group.sites)
    sites.push_back({{"name", site.name},
                     {"file", text_or_null(site.file)},
                     {"line", site.line == 0 ? Json() : Json(site.line)},
                     {"bytes", json_of(site.bytes)}});
  return {{"name", group.name},
          {"objects", group.objects},
          {"bytes", group.bytes},
          {"path", std::move(path)},
          {"common",
           {{"type", text_or_null(group.common_type)}, {"size", group.common_size}, {"objects", group.common_objects}}},
          {"sites", std::move(sites)}};
}

Json with_figures(const Holder& holder, Json object) {
  Json parts = Json::array();
  for (const ObjectGroup& part : holder.parts) parts.push_back(json_of_group(part));
  object.update({{"objects", holder.objects},
                 {"bytes", holder.bytes},
                 {"pinned", holder.pinned},
                 {"change", holder.change ? Json(*holder.change) : Json()},
                 {"parts", std::move(parts)}});
  return object;
}

}  // namespace

std::string inspection_json(const Inspection& inspection) {
  Json holders = Json::array();
  for (const Holder& holder : inspection.holders)
    holders.push_back(with_figures(holder, {{"name", holder.name}, {"kind", holder_kinds.at(index_of(holder.kind))}}));
  Json types = Json::array();
  for (const Inspection::Type& type : inspection.types)
    types.push_back({{"name", type.name}, {"objects", type.objects}, {"bytes", type.bytes}});
  Json sites = Json::array();
  for (const Inspection::Site& site : inspection.sites)
    sites.push_back({{"name", site.name},
                     {"lost", json_of(site.lost)},
                     {"held", json_of(site.held)},
                     {"holder", text_or_null(site.holder)}});
  Json classes = Json::array();
  for (const Inspection::SizeClass& one : inspection.size_classes)
    classes.push_back(
        {{"size", one.size}, {"used", one.used}, {"free", one.free}, {"pinned_by", text_or_null(one.pinned_by)}});
  const std::optional<std::uint64_t> pid = inspection.profile.metadata().pid;
  return print_json(with_warnings(inspection, {{"schema", json_schema},
                                               {"name", inspection.profile.name()},
                                               {"pid", pid ? Json(*pid) : Json()},
                                               {"objects", inspection.objects},
                                               {"bytes", inspection.bytes},
                                               {"lost", with_figures(inspection.lost, Json::object())},
                                               {"paused_seconds", json_number(inspection.paused_seconds)},
                                               {"holders", std::move(holders)},
                                               {"types", std::move(types)},
                                               {"sites", std::move(sites)},
                                               {"size_classes", std::move(classes)}}));
}

EarlierInspection read_inspection_json(std::string_view text, std::string_view name) try {
  // Only the few levels that are wanted are kept, so no nesting can overflow the stack.
  constexpr int deepest = 3;
  const Json root = Json::parse(text, [](int depth, Json::parse_event_t, Json&) { return depth <= deepest; });
  if (root.at("schema") != json_schema)
    fail(ErrorCode::unsupported, "{}: a later jeheap wrote this file. Upgrade jeheap to read it.", name);
  const auto bytes_in = [](const Json& holder) {
    return static_cast<std::uint64_t>(std::clamp(holder.at("bytes").get<double>(), 0.0, 0x1p56));
  };
  EarlierHolders holders = {{std::string(lost_name), {{}, bytes_in(root.at("lost"))}}};
  for (const Json& one : root.at("holders")) {
    const auto* const kind = std::ranges::find(holder_kinds, one.at("kind").get<std::string>());
    if (bytes_in(one) == 0) continue;
    EarlierHolder& holder = holders[one.at("name").get<std::string>()];
    if (kind != holder_kinds.end()) holder.kind = static_cast<HolderKind>(kind - holder_kinds.begin());
    holder.bytes += bytes_in(one);
  }
  return {root.value("name", ""), std::move(holders)};
} catch (const Json::exception&) {
  fail(ErrorCode::not_a_profile,
       "{}: this is not the whole of what `jeheap inspect` saves, as JSON in UTF-8 or as pprof. Name such a file, or a "
       "core.",
       name);
}

}  // namespace jeheap::detail
