#pragma once

#include <vector>

#include "model/profile_builder.hpp"
#include "symbolize/match/file_finder.hpp"
#include "symbolize/name_source.hpp"

namespace jeheap::detail {

/// The work on one module of a profile.
struct ModuleJob {
  ModuleId module = {};
  Choice choice;
  NameSource* source = nullptr;  ///< Null if no file may be used.
};

/// Writes a finished job into the profile: the names, the module's status, and what the user should know.
void apply_job(const ModuleJob& job, const std::vector<ReturnAddress>& returns, ProfileBuilder& builder);

}  // namespace jeheap::detail
