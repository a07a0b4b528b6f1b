#include "symbolize/dwarf/unit_list.hpp"

#include <dwarf.h>

#include "symbolize/elf/byte_reader.hpp"

namespace jeheap::detail {

bool UnitList::add_next() {
  if (met_damage_ || dwarf_ == nullptr || end_ >= section_.view().size()) return false;
  const PagedSection::Hold held = section_.hold_unit(end_);
  Unit unit{end_, {}, 0};
  Dwarf_CU* next = nullptr;
  Dwarf_Off end = 0;
  int status = dwarf_nextcu(dwarf_, end_, &end, nullptr, nullptr, nullptr, nullptr);
  if (status == 0)
    status = dwarf_get_units(dwarf_, units_.empty() ? nullptr : units_.back().root.cu, &next, nullptr, &unit.type,
                             &unit.root, nullptr);
  met_damage_ = status < 0;
  if (status != 0) return false;
  // The root is left blank for a kind of unit that libdw does not know.
  unit.root.cu = next;
  Dwarf_Addr base = 0;
  Range range;
  for (std::ptrdiff_t at = 0; (unit.type == DW_UT_compile || unit.type == DW_UT_skeleton) &&
                              (at = dwarf_ranges(&unit.root, at, &base, &range.start, &range.end)) > 0;) {
    // Code that the linker discarded starts at 0 or 1.
    if (range.start > 1) unit.ranges.push_back(range);
  }
  end_ = end;
  units_.push_back(std::move(unit));
  return true;
}

const UnitList::Unit* UnitList::at(std::size_t index) {
  while (index >= units_.size() && add_next()) continue;
  return index < units_.size() ? &units_[index] : nullptr;
}

void UnitList::hold_target_of(const Dwarf_Attribute& reference) {
  if (dwarf_cu_getdwarf(reference.cu) != dwarf_) return;
  // libdw looks for a signature through all units.
  if (reference.form == DW_FORM_ref_sig8) section_.keep_whole();
  if (reference.form != DW_FORM_ref_addr) return;
  Dwarf_Half version = 0;
  std::uint8_t address_size = 0;
  std::uint8_t offset_size = 0;
  dwarf_cu_info(reference.cu, &version, nullptr, nullptr, nullptr, nullptr, &address_size, &offset_size);
  const std::string_view bytes = section_.view();
  const auto at = static_cast<std::uint64_t>(reinterpret_cast<const char*>(reference.valp) - bytes.data());
  const std::uint64_t target = ByteReader(bytes, at).fixed(version == 2 ? address_size : offset_size);
  while (target >= end_ && add_next()) continue;
  const auto after = std::ranges::upper_bound(units_, target, {}, &Unit::offset);
  if (after != units_.begin() && !holds_.contains(after[-1].offset)) hold(after[-1]);
}

}  // namespace jeheap::detail
