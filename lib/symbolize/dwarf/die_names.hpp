#pragma once

#include <elfutils/libdw.h>

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "symbolize/dwarf/function_names.hpp"
#include "symbolize/dwarf/unit_list.hpp"
#include "symbolize/dwarf/unit_walk.hpp"

namespace jeheap::detail {

/// Where a string attribute of the entry itself is, or null. That part of its section may not be in memory.
const char* find_string_attribute(Dwarf_Die& die, unsigned name);
/// The same, for sections that are there in full. It is empty if absent.
std::string_view string_attribute(Dwarf_Die& die, unsigned name);
std::optional<Dwarf_Word> number_attribute(Dwarf_Die& die, unsigned name);

/// Finds the entries that name a function. The DWARF must outlive it.
class DieNames {
 public:
  /// It takes from `passed` the lists that it needs.
  DieNames(FunctionNames& names, UnitList& units, ChildLists& passed) : names_(names), units_(units), passed_(passed) {}

  /// GCC gives no linkage name to a function that is local, or a template over a local type. With `scoped`, such a
  /// function's scope is worked out from the entries around its declaration.
  NameId of(Dwarf_Die die, bool scoped);

 private:
  bool follow(Dwarf_Die& die, unsigned name);
  /// Moves `die` to its declaration.
  FunctionNames::Part declare(Dwarf_Die& die);
  const std::vector<Dwarf_Off>& children_until(Dwarf_Die parent, Dwarf_Off offset);
  std::optional<Dwarf_Die> parent_of(Dwarf_Die die);

  FunctionNames& names_;
  UnitList& units_;
  ChildLists& passed_;
  std::unordered_map<const void*, NameId> known_;
  ChildLists children_;
};

}  // namespace jeheap::detail
