#pragma once

#include <elfutils/libdw.h>

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "symbolize/answers.hpp"
#include "symbolize/dwarf/unit_list.hpp"

namespace jeheap::detail {

/// A string attribute of the entry itself; empty if absent.
std::string_view string_attribute(Dwarf_Die& die, unsigned name);
std::optional<Dwarf_Word> number_attribute(Dwarf_Die& die, unsigned name);

/// Names functions' entries. The DWARF must outlive it.
class DieNames {
 public:
  struct Name {
    StringId symbol = {};
    StringId scope = {};
  };

  DieNames(Answers& answers, UnitList& units) : answers_(answers), units_(units) {}

  /// GCC gives no linkage name to a function that is local, or a template over a local type. With `scoped`, such a
  /// function's scope is worked out from the entries around its declaration.
  Name of(Dwarf_Die die, bool scoped);

 private:
  struct Declaration {
    Dwarf_Die die;
    std::string_view linkage_name;
    std::string_view name;
  };

  bool follow(Dwarf_Die& die, unsigned name);
  Declaration declaration_of(Dwarf_Die die);
  std::string scope_of(Dwarf_Die die, bool is_call_operator, int depth);
  std::optional<Dwarf_Die> parent_of(Dwarf_Die die);

  Answers& answers_;
  UnitList& units_;
  std::unordered_map<const void*, Name> names_;
  std::unordered_map<const void*, std::vector<Dwarf_Off>> children_;
};

}  // namespace jeheap::detail
