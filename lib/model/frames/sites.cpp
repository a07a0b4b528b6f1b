#include "model/frames/sites.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/intern.hpp"
#include "base/text.hpp"
#include "model/frames/known_names.hpp"
#include "model/frames/script_names.hpp"
#include "model/modules.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t longest_gap = 5;

Table<ModuleId, std::string> label_modules(const ProfileData& data) {
  std::map<std::string_view, std::set<std::string>> builds;
  for (const Module& module : data.modules) builds[short_path(module)].insert(build_key(module));
  Table<ModuleId, std::string> labels;
  for (const Module& module : data.modules) {
    const std::string_view name = short_path(module);
    const auto& keys = builds[name];
    const auto rank = std::distance(keys.begin(), keys.find(build_key(module)));
    labels.add(rank == 0 ? std::string(name) : fmt::format("{}#{}", name, rank + 1));
  }
  return labels;
}

struct Kind {
  bool allocator;
  bool standard;
  bool script;  // for a module, that it runs scripts
};

}  // namespace

Sites::Sites(const ProfileData& data) : data_(data), module_labels_(label_modules(data)) {
  Table<ModuleId, Kind> modules;
  for (const Module& module : data.modules)
    modules.add({is_allocator_module(module), is_standard_module(module), is_interpreter_module(module)});
  NumberMap<Kind> known;
  const auto classify = [&](const Frame& frame) {
    return known.find_or_make(pair_key(frame.function, frame.file), [&] {
      const Function& function = data.functions[frame.function];
      const std::string_view name = data.text(function.name);
      const std::string_view file = data.text(frame.file);
      const bool script = is_script_function(name);
      return Kind{is_allocator_function(name, file),
                  script ? is_standard_script_function(name)
                         : is_standard_function(name, data.text(function.system_name), file),
                  script};
    });
  };

  for (const LocationId id : data.locations.ids()) {
    const Kind module = modules[data.locations[id].module];
    const std::span<const Frame> chain = data.chains[data.locations[id].chain];
    Span span{.first = static_cast<std::uint32_t>(sites_.size())};
    for (const Frame& frame : chain) {
      const Kind kind = classify(frame);
      const bool generated = data.locations[id].module == ModuleId{};
      const bool script = kind.script && generated;
      sites_.add({id, &frame, module.standard || kind.standard, script, !script && (generated || module.script)});
      has_scripts_ = has_scripts_ || script;
      ++span.count;
      if (kind.allocator) span.allocator_count = span.count;
    }
    if (chain.empty()) {
      sites_.add({id, nullptr, module.standard, false, module.script});
      span.count = 1;
    } else {
      const std::string_view name = data.text(data.functions[chain.back().function].name);
      span.profiler = is_profiler_function(name);
      span.operator_new = name.starts_with("operator new");
      span.could_be_entry = ends_like_allocator_function(name);
    }
    if (module.allocator) span.allocator_count = span.count;
    spans_.add(span);
  }
  for (Site& site : sites_) site.interpreter = site.interpreter && has_scripts_;
}

// Whether the frames from `from` up to the allocator's frame at `to` are part of the allocation too.
bool Sites::bridges(std::span<const LocationId> stack, std::size_t from, std::size_t to) const {
  const bool backtrace_hook = from <= 1 && to - from <= 3;
  const bool replaced_new = spans_[stack[to]].operator_new && to - from <= 2;
  const ModuleId module = data_.locations[stack[to]].module;
  const bool stripped_insides = std::ranges::all_of(stack.subspan(from, to - from), [&](LocationId id) {
    return data_.locations[id].chain == ChainId{} && data_.locations[id].module == module;
  });
  return backtrace_hook || replaced_new || stripped_insides;
}

std::span<const LocationId> Sites::outside_allocator(StackId stack) const {
  const std::span<const LocationId> locations = data_.stacks[stack];
  std::size_t cut = 0;
  for (std::size_t i = 0; i < locations.size() && i <= cut + longest_gap; ++i) {
    // Whatever calls jemalloc's profiler is jemalloc, so its entry point is found under any prefix.
    const bool prefixed_entry =
        i == cut && i > 0 && spans_[locations[i - 1]].profiler && spans_[locations[i]].could_be_entry;
    if (prefixed_entry || (is_allocator(locations[i]) && bridges(locations, cut, i))) cut = i + 1;
  }
  return locations.subspan(cut);
}

void Sites::expand(StackId stack, std::vector<SiteId>& sites) const {
  const std::span<const LocationId> locations = outside_allocator(stack);
  // Every report passes each frame through here, so there is one check for room and not one for each.
  std::size_t most = 0;
  for (const LocationId location : locations) most += spans_[location].count;
  sites.resize(most);
  std::size_t size = 0;
  for (const LocationId location : locations) {
    const Span span = spans_[location];
    for (std::uint32_t i = size == 0 ? span.allocator_count : 0; i < span.count; ++i)
      sites[size++] = static_cast<SiteId>(span.first + i);
  }
  sites.resize(size);
}

void Sites::hide_interpreter(std::vector<SiteId>& sites) const {
  if (!has_scripts_) return;
  const auto is_runtime = [&](SiteId id) {
    return sites_[id].interpreter || (sites_[id].standard && !sites_[id].script);
  };
  const auto is_native_interpreter = [&](SiteId id) {
    return sites_[id].interpreter && data_.locations[sites_[id].location].module != ModuleId{};
  };
  if (std::ranges::none_of(sites, [&](SiteId id) { return sites_[id].script; })) {
    const auto outermost = std::find_if(sites.rbegin(), sites.rend(), is_native_interpreter);
    if (outermost != sites.rend() && std::ranges::all_of(sites, is_runtime))
      sites = {*outermost};
    else if (outermost != sites.rend())
      std::erase_if(sites, is_native_interpreter);
    return;
  }
  // Generated code that has no name may be a script's too.
  const auto may_be_script = [&](SiteId id) {
    const Site& site = sites_[id];
    return site.script || (site.frame == nullptr && data_.locations[site.location].module == ModuleId{});
  };
  sites.erase(sites.begin(), std::ranges::find_if(sites, may_be_script));
  std::erase_if(sites, is_runtime);
}

std::string Sites::label(SiteId id, bool full_name) const {
  const Site& site = sites_[id];
  if (site.frame == nullptr) return address_label(site.location);
  const Function& function = data_.functions[site.frame->function];
  return std::string(data_.text(full_name ? function.full_name : function.name));
}

std::string Sites::address_label(LocationId location) const {
  const Location& where = data_.locations[location];
  if (where.module == ModuleId{}) return fmt::format("{:#x}", where.offset);
  return fmt::format("{}+{:#x}", module_labels_[where.module], where.offset);
}

}  // namespace jeheap::detail
