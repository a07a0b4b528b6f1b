#pragma once

#include <vector>

#include "symbolize/match/build_check.hpp"

namespace jeheap::detail {

/// For each module, its locations that have no name yet, or all of them.
Table<ModuleId, std::vector<ReturnAddress>> collect_return_addresses(const ProfileData& data, bool all = false);

/// Marks the addresses that a signal interrupted, given the locations that signal handlers return to.
void mark_interrupted(const ProfileData& data, const Table<LocationId, bool>& signal_returns,
                      Table<ModuleId, std::vector<ReturnAddress>>& returns);

}  // namespace jeheap::detail
