#pragma once

#include <map>

#include "model/data.hpp"

// When two modules are the same module, or the same build of it.
namespace jeheap::detail {

/// Those that a stack passes through.
std::vector<ModuleInfo> modules_in_stacks(const ProfileData& data);

/// Equal for two modules that are, as far as is known, one build.
std::string build_key(const Module& module);

/// The file's name, with as much of its directory as tells it from the others in its process.
std::string_view short_path(const Module& module);

/// Sets `distinct_name` where it is needed. The modules must be those of one process.
void tell_namesakes_apart(Table<ModuleId, Module>& modules);

/// Whether two modules play the same part, in one build or in two. Two modules of one process never do.
bool are_counterparts(const Module& one, const Module& other);

/// Finds a module's counterparts without a look at every module. The table must outlive it, and not change.
class Counterparts {
 public:
  explicit Counterparts(const Table<ModuleId, Module>& modules);

  /// Those in the table, in its order.
  [[nodiscard]] std::vector<ModuleId> of(const Module& module) const;
  /// Whether the table also holds a different build of this module.
  [[nodiscard]] bool has_other_build(ModuleId module) const;

 private:
  const Table<ModuleId, Module>& modules_;
  std::multimap<std::string_view, ModuleId> by_stem_;
  std::vector<ModuleId> programs_;
};

}  // namespace jeheap::detail
