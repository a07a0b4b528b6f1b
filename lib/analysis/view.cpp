#include "analysis/view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "model/frames/known_names.hpp"

namespace jeheap::detail {
View::View(const ProfileData& data, const Query& query)
    : data_(data),
      query_(query),
      sites_(data),
      labels_(data, query),
      label_rows_(data.label_sets.size()),
      rows_(sites_.all().size()),
      function_rows_(sites_.all().size()) {
  if (query.focus || query.ignore || query.hide) match_names();
  if (query.hide_wrappers) find_wrappers();
  if (labels_.unknown_name) throw Error(*labels_.unknown_name);
}

void View::match_names() {
  Table<RowId, Matches> by_name(1);
  for (const SiteId site : sites_.all().ids()) {
    const RowId function = function_row(site);
    if (index_of(function) == by_name.size()) {
      const auto test = [&](const NamePredicate& predicate) { return predicate && predicate(name(function)); };
      by_name.add({test(query_.focus), test(query_.ignore), test(query_.hide)});
    }
    matches_.add(by_name[function]);
  }
}

void View::find_wrappers() {
  for (const Function& function : data_.functions) wrappers_.add(is_wrapper_function(data_.text(function.name)));
}

// In a stripped program, a wrapper's own helpers have no names, so those go with it.
void View::drop_wrappers(std::vector<SiteId>& frames) const {
  constexpr std::size_t most_helpers = 2;
  std::size_t cut = 0;
  for (std::size_t i = 0; i + 1 < frames.size() && i <= cut + most_helpers; ++i) {
    const Site& site = sites_[frames[i]];
    if (site.frame != nullptr && wrappers_[site.frame->function])
      cut = i + 1;
    else if (site.frame != nullptr && !site.standard)
      break;
  }
  // A bare address in generated code says even less than the wrapper does.
  if (const Site* caller = cut > 0 ? &sites_[frames[cut]] : nullptr;
      caller != nullptr && caller->frame == nullptr && data_.locations[caller->location].module == ModuleId{})
    --cut;
  frames.erase(frames.begin(), frames.begin() + static_cast<std::ptrdiff_t>(cut));
}

bool View::frames(StackId stack, std::vector<SiteId>& frames) const {
  sites_.expand(stack, frames);
  if (query_.focus && std::ranges::none_of(frames, [&](SiteId site) { return matches_[site].focus; })) return false;
  if (query_.ignore && std::ranges::any_of(frames, [&](SiteId site) { return matches_[site].ignore; })) return false;
  if (query_.hide) std::erase_if(frames, [&](SiteId site) { return matches_[site].hide; });
  if (query_.keep_std) return true;
  sites_.hide_interpreter(frames);
  if (query_.hide_wrappers) drop_wrappers(frames);
  // What the runtime allocates for itself stays with the runtime.
  const auto charged = std::ranges::find_if(frames, [&](SiteId site) { return !sites_[site].standard; });
  if (charged != frames.end()) frames.erase(frames.begin(), charged);
  return true;
}

RowId View::function_row(SiteId site) {
  if (function_rows_[site] == RowId{}) function_rows_[site] = intern(sites_.label(site, query_.full_names));
  return function_rows_[site];
}

std::string View::line_label(SiteId site) const {
  const Frame* frame = sites_[site].frame;
  std::string label = sites_.label(site, query_.full_names);
  if (frame == nullptr || frame->file == StringId{} || sites_[site].script) return label;
  return fmt::format("{} {}:{}", label, data_.text(frame->file), frame->line);
}

// An address is one row, however many functions are inlined there, so it is described by the one that is charged.
SiteId View::representative(SiteId site) const {
  const LocationId location = sites_[site].location;
  const auto belongs = [&](std::size_t i) {
    return i < sites_.all().size() && sites_[static_cast<SiteId>(i)].location == location;
  };
  std::size_t i = index_of(site);
  while (belongs(i - 1)) --i;
  for (; belongs(i + 1); ++i) {
    const auto id = static_cast<SiteId>(i);
    const bool wrapper = query_.hide_wrappers && wrappers_[sites_[id].frame->function];
    if ((query_.keep_std || (!sites_[id].standard && !wrapper)) && !(query_.hide && matches_[id].hide)) break;
  }
  return static_cast<SiteId>(i);
}

std::string View::row_label(SiteId site) const {
  const Frame* frame = sites_[site].frame;
  const LocationId location = sites_[site].location;
  const std::string& module = data_.modules[data_.locations[location].module].path;
  if (query_.by == GroupBy::module) return module.empty() ? "(no module)" : module;
  if (sites_[site].interpreter && !query_.keep_std && !module.empty()) return "(the interpreter itself)";
  if (frame == nullptr) return sites_.address_label(location);
  switch (query_.by) {
    case GroupBy::line: return line_label(site);
    case GroupBy::address: return sites_.address_label(location) + ' ' + line_label(representative(site));
    case GroupBy::file:
      if (frame->file != StringId{}) return std::string(data_.text(frame->file));
      return fmt::format("(unknown file in {})", module.empty() ? "no module" : file_name(module));
    default: return sites_.label(site, query_.full_names);
  }
}

}  // namespace jeheap::detail
