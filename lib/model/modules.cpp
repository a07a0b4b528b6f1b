#include "model/modules.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace jeheap::detail {
namespace {

// A library's version is part of its file name, so two builds of it agree only up to there.
std::string_view stem_of(const Module& module) {
  const std::string_view name = file_name(module.path);
  return name.substr(0, name.find(".so"));
}

// The last `parts` of the path. A process may hold both a file and the one that it replaced.
std::string path_end(const Module& module, int parts) {
  std::size_t start = module.path.size();
  for (; parts > 0 && start != std::string::npos && start > 0; --parts) start = module.path.rfind('/', start - 1);
  return module.path.substr(parts > 0 ? 0 : start + 1) + (module.deleted ? " (deleted)" : "");
}

}  // namespace

std::vector<ModuleInfo> modules_in_stacks(const ProfileData& data) {
  Table<ModuleId, bool> used(data.modules.size());
  for (const Location& location : data.locations) used[location.module] = true;
  std::vector<ModuleInfo> result;
  for (const ModuleId id : data.modules.ids()) {
    const Module& module = data.modules[id];
    if (id != ModuleId{} && used[id]) result.push_back({module.path, module.build_id, module.status});
  }
  return result;
}

std::string build_key(const Module& module) {
  if (!module.build_id.empty()) return module.build_id;
  return fmt::format("{:x}+{:x}/{}", module.code_offset, module.code_size, module.variant);
}

std::string_view short_path(const Module& module) {
  return module.distinct_name.empty() ? file_name(module.path) : module.distinct_name;
}

void tell_namesakes_apart(Table<ModuleId, Module>& modules) {
  constexpr int most_parts = 64;
  std::map<std::string_view, std::vector<Module*>> by_stem;
  for (Module& module : modules) {
    if (!module.path.empty()) by_stem[stem_of(module)].push_back(&module);
  }
  for (auto& [stem, namesakes] : by_stem) {
    for (int parts = 1; parts <= most_parts && namesakes.size() > 1; ++parts) {
      std::map<std::string, int> uses;
      for (const Module* module : namesakes) ++uses[path_end(*module, parts)];
      for (Module* module : namesakes) {
        if (module->distinct_name.empty() && uses[path_end(*module, parts)] == 1)
          module->distinct_name = path_end(*module, parts);
      }
    }
  }
}

bool are_counterparts(const Module& one, const Module& other) {
  if (one.main && other.main) return true;
  if (one.distinct_name.empty() && other.distinct_name.empty())
    return !one.path.empty() && stem_of(one) == stem_of(other);
  // One process may have had more namesakes than the other, and so have needed more of the path.
  const auto fits = [](const Module& module, std::string_view name) {
    return name.empty() || path_end(module, static_cast<int>(std::ranges::count(name, '/')) + 1) == name;
  };
  return fits(one, other.distinct_name) && fits(other, one.distinct_name);
}

Counterparts::Counterparts(const Table<ModuleId, Module>& modules) : modules_(modules) {
  for (const ModuleId id : modules.ids()) {
    by_stem_.emplace(stem_of(modules[id]), id);
    if (modules[id].main) programs_.push_back(id);
  }
}

std::vector<ModuleId> Counterparts::of(const Module& module) const {
  std::vector<ModuleId> found = module.main ? programs_ : std::vector<ModuleId>();
  for (auto [one, end] = by_stem_.equal_range(stem_of(module)); one != end; ++one) {
    const Module& other = modules_[one->second];
    if (!(module.main && other.main) && are_counterparts(module, other)) found.push_back(one->second);
  }
  std::ranges::sort(found);
  return found;
}

bool Counterparts::has_other_build(ModuleId module) const {
  const Module& one = modules_[module];
  return std::ranges::any_of(of(one), [&](ModuleId other) { return build_key(one) != build_key(modules_[other]); });
}

}  // namespace jeheap::detail
