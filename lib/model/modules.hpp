#pragma once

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

/// Whether the profile also holds a different build of this module.
bool has_other_build(const ProfileData& data, ModuleId module);

}  // namespace jeheap::detail
