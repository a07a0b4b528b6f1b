#include "symbolize/dwarf/die_names.hpp"

#include <dwarf.h>

#include <algorithm>
#include <utility>

namespace jeheap::detail {
namespace {

constexpr int deepest = 64;  // damaged entries can refer to each other in a circle

// libdw 0.188 follows a reference to the supplementary file in the main one, and finds another entry there. It reads
// GNU's older form rightly, whose size is that of the unit's offsets.
bool as_gnu_reference(Dwarf_Attribute& attribute) {
  if (attribute.form != DW_FORM_ref_sup4 && attribute.form != DW_FORM_ref_sup8) return true;
  std::uint8_t offset_size = 0;
  dwarf_cu_info(attribute.cu, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, &offset_size);
  return offset_size == (std::exchange(attribute.form, DW_FORM_GNU_ref_alt) == DW_FORM_ref_sup4 ? 4 : 8);
}

}  // namespace

bool DieNames::follow(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  if (dwarf_attr(&die, name, &attribute) == nullptr || !as_gnu_reference(attribute)) return false;
  units_.hold_target_of(attribute);
  Dwarf_Die target;
  if (dwarf_formref_die(&attribute, &target) == nullptr) return false;
  die = target;
  return true;
}

const char* find_string_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr(&die, name, &attribute));
}

std::string_view string_attribute(Dwarf_Die& die, unsigned name) {
  const char* const text = find_string_attribute(die, name);
  return text == nullptr ? "" : text;
}

std::optional<Dwarf_Word> number_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&die, name, &attribute), &number) != 0) return std::nullopt;
  return number;
}

FunctionNames::Part DieNames::declare(Dwarf_Die& die) {
  FunctionNames::Part found{dwarf_tag(&die), {}, {}};
  const auto look_for = [&](FunctionNames::Text& text, unsigned attribute) {
    if (text == FunctionNames::Text::none) text = names_.note(find_string_attribute(die, attribute));
  };
  for (int hops = 0; hops < deepest; ++hops) {
    look_for(found.linkage_name, DW_AT_linkage_name);
    look_for(found.linkage_name, DW_AT_MIPS_linkage_name);
    look_for(found.name, DW_AT_name);
    if (!follow(die, DW_AT_abstract_origin) && !follow(die, DW_AT_specification)) break;
  }
  return found;
}

const std::vector<Dwarf_Off>& DieNames::children_until(Dwarf_Die parent, Dwarf_Off offset) {
  constexpr Dwarf_Off no_more = ~Dwarf_Off{0};
  if (!children_.contains(parent.addr)) children_.insert(passed_.extract(parent.addr));
  std::vector<Dwarf_Off>& offsets = children_[parent.addr];
  Dwarf_Die child;
  if (offsets.empty()) offsets.push_back(dwarf_child(&parent, &child) == 0 ? dwarf_dieoffset(&child) : no_more);
  if (offsets.back() < offset && dwarf_offdie(dwarf_cu_getdwarf(parent.cu), offsets.back(), &child) == nullptr)
    offsets.push_back(no_more);
  while (offsets.back() < offset)
    offsets.push_back(dwarf_siblingof(&child, &child) == 0 ? dwarf_dieoffset(&child) : no_more);
  return offsets;
}

// An entry does not point to its parent. Offsets rise through the tree, so the way down to it can be searched.
std::optional<Dwarf_Die> DieNames::parent_of(Dwarf_Die die) {
  Dwarf_Die parent;
  if (dwarf_diecu(&die, &parent, nullptr, nullptr) == nullptr) return std::nullopt;
  const Dwarf_Off target = dwarf_dieoffset(&die);
  for (int depth = 0; depth < deepest; ++depth) {
    const std::vector<Dwarf_Off>& offsets = children_until(parent, target);
    const auto after = std::ranges::upper_bound(offsets, target);
    if (after == offsets.begin()) break;
    if (*std::prev(after) == target) return parent;
    if (dwarf_offdie(dwarf_cu_getdwarf(die.cu), *std::prev(after), &parent) == nullptr) break;
  }
  return std::nullopt;
}

NameId DieNames::of(Dwarf_Die die, bool scoped) {
  // The many inlined copies of a function share their origin.
  if (dwarf_tag(&die) == DW_TAG_inlined_subroutine) follow(die, DW_AT_abstract_origin);
  const auto [entry, added] = known_.try_emplace(die.addr);
  if (!added) return entry->second;
  std::vector parts = {declare(die)};
  if (parts[0].linkage_name != FunctionNames::Text::none) return entry->second = names_.add(parts);
  if (parts[0].name == FunctionNames::Text::none) return NameId::none;
  for (int depth = 0; scoped && depth < deepest; ++depth) {
    const std::optional<Dwarf_Die> parent = parent_of(die);
    if (!parent) break;
    die = *parent;
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_compile_unit || tag == DW_TAG_partial_unit || tag == DW_TAG_type_unit) break;
    if (tag != DW_TAG_lexical_block) parts.push_back(declare(die));
  }
  return entry->second = names_.add(parts);
}

}  // namespace jeheap::detail
