#pragma once

#include <vector>

#include "symbolize/fit.hpp"

namespace jeheap::detail {

/// For each module, its locations that have no name yet, or all of them.
Table<ModuleId, std::vector<Probe>> collect_probes(const ProfileData& data, bool all = false);

/// Marks the probes that a signal interrupted, given the locations that signal handlers return to.
void mark_interrupted(const ProfileData& data, const Table<LocationId, bool>& signal_returns,
                      Table<ModuleId, std::vector<Probe>>& probes);

}  // namespace jeheap::detail
