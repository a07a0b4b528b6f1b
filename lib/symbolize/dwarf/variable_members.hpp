#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/range.hpp"

namespace jeheap::detail {

struct VariableMember {
  Range offsets;
  std::string path;  ///< Such as `.cache.entries`.
};
/// By the link-time address of each variable.
using VariableMembers = std::map<std::uint64_t, std::vector<VariableMember>>;

/// The members of the variables at these sorted addresses, down to those that are no structures or are the standard
/// library's. Each comes before those inside it. It reads every unit until it has found them all.
VariableMembers find_members(Dwarf* dwarf, std::span<const std::uint64_t> addresses);

}  // namespace jeheap::detail
