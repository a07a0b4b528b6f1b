#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace jeheap::detail {

/// Reads entries' address ranges.
struct RangeReader {
  /// For a split unit, which libdw sees without its skeleton: the skeleton's base address, and its range lists.
  bool split = false;
  std::uint64_t base = 0;
  std::string_view lists = {};
  std::uint64_t bias = 0;  ///< Added to a list's offset.

  /// Calls `use(i)` for each of the sorted addresses that the entry covers. Code that the linker discarded covers none.
  void for_each_hit(Dwarf_Die& die, std::span<const std::uint64_t> addresses,
                    const std::function<void(std::size_t)>& use) const;
};

/// The entries around one address.
struct Hit {
  std::vector<Dwarf_Die> functions;  ///< The function, then each one inlined in the last. Empty if there is none.
  bool lists_calls = false;          ///< The function claims to have an entry for each of its calls.
  bool at_call = false;              ///< A call's entry returns to the next address.
};

/// For some entries, by their address, the offsets of their first so many children.
using ChildLists = std::unordered_map<const void*, std::vector<Dwarf_Off>>;

/// Walks a unit's entries once for all of its sorted addresses. `passed` gets what it saw of the unit's and its
/// namespaces' children, which are slow to list again.
std::vector<Hit> walk_unit(Dwarf_Die unit, const RangeReader& ranges, std::span<const std::uint64_t> addresses,
                           bool find_calls, ChildLists& passed);

}  // namespace jeheap::detail
