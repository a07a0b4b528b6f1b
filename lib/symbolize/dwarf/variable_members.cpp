#include "symbolize/dwarf/variable_members.hpp"

#include <dwarf.h>

#include "symbolize/dwarf/die_names.hpp"

namespace jeheap::detail {
namespace {

// Damaged entries may lead round in a circle.
constexpr int deepest_entry = 12;
constexpr std::size_t most_member_entries = 20'000;

std::optional<Dwarf_Die> type_of_entry(Dwarf_Die& entry) {
  Dwarf_Attribute attribute;
  Dwarf_Die type;
  if (dwarf_formref_die(dwarf_attr_integrate(&entry, DW_AT_type, &attribute), &type) == nullptr ||
      dwarf_peel_type(&type, &type) != 0)
    return std::nullopt;
  return type;
}

// Such names are the standard library's, whose insides mean nothing to its user.
bool is_reserved_name(std::string_view name) { return name.starts_with("_M_") || name.starts_with("__"); }

struct MemberList {
  void add_members(Dwarf_Die type, std::uint64_t offset, const std::string& path, int depth) {
    Dwarf_Die child;
    const bool has_members = dwarf_tag(&type) == DW_TAG_structure_type || dwarf_tag(&type) == DW_TAG_class_type;
    if (!has_members || depth > deepest_entry || dwarf_child(&type, &child) != 0) return;
    do {
      const bool is_base = dwarf_tag(&child) == DW_TAG_inheritance;
      if (!is_base && dwarf_tag(&child) != DW_TAG_member) continue;
      const std::optional<Dwarf_Word> start = number_attribute(child, DW_AT_data_member_location);
      std::optional<Dwarf_Die> inner = type_of_entry(child);
      const std::string_view name = string_attribute(child, DW_AT_name);
      if (!start || !inner || is_reserved_name(name)) continue;
      const std::string own = name.empty() ? path : path + '.' + std::string(name);
      if (Dwarf_Word size = 0; !name.empty() && dwarf_aggregate_size(&*inner, &size) == 0)
        members.push_back({{offset + *start, offset + *start + size}, own});
      add_members(*inner, offset + *start, own, depth + 1);
    } while (++entries < most_member_entries && dwarf_siblingof(&child, &child) == 0);
  }

  std::vector<VariableMember> members;
  std::size_t entries = 0;
};

std::optional<std::uint64_t> address_of_variable(Dwarf_Die& variable) {
  Dwarf_Attribute location;
  Dwarf_Op* steps = nullptr;
  std::size_t count = 0;
  if (dwarf_attr(&variable, DW_AT_location, &location) == nullptr ||
      dwarf_getlocation(&location, &steps, &count) != 0 || count != 1)
    return std::nullopt;
  if (steps->atom == DW_OP_addr) return steps->number;
  Dwarf_Attribute indexed;
  Dwarf_Addr address = 0;
  const bool found = steps->atom == DW_OP_addrx && dwarf_getlocation_attr(&location, steps, &indexed) == 0 &&
                     dwarf_formaddr(&indexed, &address) == 0;
  return found ? std::optional(address) : std::nullopt;
}

void search_scope(Dwarf_Die scope, std::span<const std::uint64_t> addresses, VariableMembers& found, int depth) {
  Dwarf_Die child;
  if (depth > deepest_entry || dwarf_child(&scope, &child) != 0) return;
  do {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block)
      search_scope(child, addresses, found, depth + 1);
    const std::optional<std::uint64_t> address = tag == DW_TAG_variable ? address_of_variable(child) : std::nullopt;
    if (!address || !std::ranges::binary_search(addresses, *address)) continue;
    MemberList list;
    if (const std::optional<Dwarf_Die> type = type_of_entry(child)) list.add_members(*type, 0, "", 0);
    found[*address] = std::move(list.members);
  } while (dwarf_siblingof(&child, &child) == 0);
}

}  // namespace

VariableMembers find_members(Dwarf* dwarf, std::span<const std::uint64_t> addresses) {
  VariableMembers found;
  Dwarf_Die root;
  std::uint8_t type = 0;
  for (Dwarf_CU* unit = nullptr;
       found.size() < addresses.size() && dwarf_get_units(dwarf, unit, &unit, nullptr, &type, &root, nullptr) == 0;) {
    if (type == DW_UT_compile) search_scope(root, addresses, found, 0);
  }
  return found;
}

}  // namespace jeheap::detail
