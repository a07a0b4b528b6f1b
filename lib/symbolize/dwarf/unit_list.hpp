#pragma once

#include <elfutils/libdw.h>

#include <deque>
#include <map>
#include <vector>

#include "symbolize/elf/paged_section.hpp"

namespace jeheap::detail {

/// The units of a `.debug_info` that is there only in part. libdw must see each unit's header once, in order, and may
/// then read the entries of those that are held.
class UnitList {
 public:
  struct Unit {
    std::uint64_t offset;
    Dwarf_Die root;
    std::uint8_t type;
    /// Its code. This serves as the index, since `.debug_aranges` is often absent or covers only some units.
    std::vector<Range> ranges = {};
  };

  /// Both must outlive it. The handle may be null.
  UnitList(Dwarf* dwarf, PagedSection& section) : dwarf_(dwarf), section_(section) {}

  /// Null beyond the last.
  const Unit* at(std::size_t index);
  /// Both last until `release`. The second is for the unit to which an attribute of a held entry refers.
  void hold(const Unit& unit) { holds_.try_emplace(unit.offset, section_.hold_unit(unit.offset)); }
  void hold_target_of(const Dwarf_Attribute& reference);
  void release() { holds_.clear(); }

  [[nodiscard]] bool met_damage() const { return met_damage_; }

 private:
  bool add_next();

  Dwarf* dwarf_;
  PagedSection& section_;
  std::deque<Unit> units_;
  std::uint64_t end_ = 0;  ///< Of the last unit so far.
  std::map<std::uint64_t, PagedSection::Hold> holds_;
  bool met_damage_ = false;
};

}  // namespace jeheap::detail
