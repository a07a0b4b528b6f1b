#include "symbolize/dwarf/die_names.hpp"

#include <dwarf.h>

#include <algorithm>
#include <utility>

#include "model/frames/short_name.hpp"
#include "symbolize/demangle.hpp"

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

std::string_view string_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr(&die, name, &attribute));
  return text == nullptr ? "" : text;
}

std::optional<Dwarf_Word> number_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&die, name, &attribute), &number) != 0) return std::nullopt;
  return number;
}

DieNames::Declaration DieNames::declaration_of(Dwarf_Die die) {
  Declaration found{die, {}, {}};
  for (int hops = 0; hops < deepest; ++hops) {
    for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
      if (found.linkage_name.empty()) found.linkage_name = string_attribute(found.die, attribute);
    }
    if (found.name.empty()) found.name = string_attribute(found.die, DW_AT_name);
    if (!follow(found.die, DW_AT_abstract_origin) && !follow(found.die, DW_AT_specification)) break;
  }
  return found;
}

// An entry does not point to its parent. Offsets rise through the tree, so the way down to it can be searched.
std::optional<Dwarf_Die> DieNames::parent_of(Dwarf_Die die) {
  Dwarf_Die parent;
  if (dwarf_diecu(&die, &parent, nullptr, nullptr) == nullptr) return std::nullopt;
  const Dwarf_Off target = dwarf_dieoffset(&die);
  for (int depth = 0; depth < deepest; ++depth) {
    const auto [entry, added] = children_.try_emplace(parent.addr);
    std::vector<Dwarf_Off>& offsets = entry->second;
    Dwarf_Die child;
    for (int end = added ? dwarf_child(&parent, &child) : 1; end == 0; end = dwarf_siblingof(&child, &child)) {
      offsets.push_back(dwarf_dieoffset(&child));
    }
    const auto after = std::ranges::upper_bound(offsets, target);
    if (after == offsets.begin()) break;
    if (*std::prev(after) == target) return parent;
    if (dwarf_offdie(dwarf_cu_getdwarf(die.cu), *std::prev(after), &parent) == nullptr) break;
  }
  return std::nullopt;
}

std::string DieNames::scope_of(Dwarf_Die die, bool is_call_operator, int depth) {
  std::optional<Dwarf_Die> parent = depth < deepest ? parent_of(die) : std::nullopt;
  if (!parent) return {};
  const int tag = dwarf_tag(&*parent);
  if (tag == DW_TAG_compile_unit || tag == DW_TAG_partial_unit || tag == DW_TAG_type_unit) return {};
  if (tag == DW_TAG_lexical_block) return scope_of(*parent, false, depth + 1);

  const Declaration outer = declaration_of(*parent);
  if (tag == DW_TAG_subprogram && is_mangled(outer.linkage_name))
    return short_name(demangle(outer.linkage_name)) + "::";
  std::string_view name = outer.name;
  if (name.empty())
    name = tag == DW_TAG_namespace ? "(anonymous namespace)" : is_call_operator ? "{lambda}" : "{unnamed type}";
  return scope_of(outer.die, name.starts_with("operator()"), depth + 1) + std::string(name) + "::";
}

DieNames::Name DieNames::of(Dwarf_Die die, bool scoped) {
  // The many inlined copies of a function share their origin.
  if (dwarf_tag(&die) == DW_TAG_inlined_subroutine) follow(die, DW_AT_abstract_origin);
  const auto [entry, added] = names_.try_emplace(die.addr);
  if (!added) return entry->second;
  const Declaration found = declaration_of(die);
  Name& name = entry->second;
  name.symbol = answers_.intern(found.linkage_name.empty() ? found.name : found.linkage_name);
  if (scoped && found.linkage_name.empty() && !found.name.empty()) {
    name.scope = answers_.intern(scope_of(found.die, found.name.starts_with("operator()"), 0));
  }
  return name;
}

}  // namespace jeheap::detail
