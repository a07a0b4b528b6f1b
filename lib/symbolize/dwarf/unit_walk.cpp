#include "symbolize/dwarf/unit_walk.hpp"

#include <dwarf.h>

#include <algorithm>

#include "symbolize/dwarf/sibling_steps.hpp"
#include "symbolize/elf/byte_reader.hpp"

namespace jeheap::detail {
namespace {

constexpr int deepest_nesting = 500;

// Where a split unit's list starts. libdw takes that, with a base address, as an iteration to go on with.
std::ptrdiff_t split_list_offset(Dwarf_Die& die, const RangeReader& ranges) {
  constexpr std::uint64_t header_size = 12;
  Dwarf_Attribute attribute;
  if (dwarf_attr(&die, DW_AT_ranges, &attribute) == nullptr) return 0;
  // As a plain number, libdw checks that the value lies in the unit, and does not look for the skeleton's sections.
  const bool indexed = attribute.form == DW_FORM_rnglistx;
  attribute.form = indexed ? DW_FORM_udata : DW_FORM_data4;
  Dwarf_Word value = 0;
  if (dwarf_formudata(&attribute, &value) != 0) return 0;
  return static_cast<std::ptrdiff_t>(indexed ? header_size + ByteReader(ranges.lists, header_size + 4 * value).fixed(4)
                                             : value + ranges.bias);
}

class Walker {
 public:
  Walker(Dwarf_Die unit, const RangeReader& ranges, std::span<const std::uint64_t> addresses, bool find_calls,
         ChildLists& passed)
      : steps_(unit),
        ranges_(ranges),
        passed_(passed),
        addresses_(addresses),
        hits_(addresses.size()),
        wanted_(addresses.size()),
        find_calls_(find_calls) {}

  std::vector<Hit> walk(Dwarf_Die unit) && {
    // Types are most of a unit and seldom hold code, so they are entered only for addresses not found outside them.
    find_functions(unit, false, 0);
    find_functions(unit, true, 0);
    return std::move(hits_);
  }

 private:
  void find_functions(Dwarf_Die& parent, bool everywhere, int depth) {
    Dwarf_Die die;
    if (wanted_ == 0 || depth > deepest_nesting) return;
    std::vector<Dwarf_Off>* const children = everywhere ? nullptr : &passed_[parent.addr];
    SiblingSteps::Kind kind;
    for (bool more = dwarf_child(&parent, &die) == 0; more && wanted_ > 0; more = steps_.step(die, kind)) {
      if (children != nullptr) children->push_back(dwarf_dieoffset(&die));
      kind = steps_.kind_of(die);
      const int tag = kind.tag;
      if (tag == DW_TAG_subprogram && kind.has_addresses) visit_function(die);
      const bool may_hold_code = tag == DW_TAG_subprogram || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
                                 tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type ||
                                 tag == DW_TAG_lexical_block;
      if (tag == DW_TAG_namespace || tag == DW_TAG_module || (everywhere && may_hold_code))
        find_functions(die, everywhere, depth + 1);
    }
  }

  void visit_function(Dwarf_Die& die) {
    const std::size_t wanted_before = wanted_;
    ranges_.for_each_hit(die, addresses_, [&](std::size_t i) {
      if (!hits_[i].functions.empty()) return;
      hits_[i].functions = {die};
      hits_[i].lists_calls =
          dwarf_hasattr(&die, DW_AT_call_all_calls) != 0 || dwarf_hasattr(&die, DW_AT_GNU_all_call_sites) != 0;
      --wanted_;
    });
    if (wanted_ == wanted_before) return;
    path_ = {die};
    find_inlines(die, 0);
  }

  void find_inlines(Dwarf_Die& parent, int depth) {
    Dwarf_Die die;
    if (depth > deepest_nesting) return;
    for (int end = dwarf_child(&parent, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
      const int tag = dwarf_tag(&die);
      if (tag == DW_TAG_inlined_subroutine) {
        path_.push_back(die);
        bool is_hit = false;
        ranges_.for_each_hit(die, addresses_, [&](std::size_t i) {
          is_hit = true;
          if (!hits_[i].functions.empty() && hits_[i].functions[0].addr == path_[0].addr) hits_[i].functions = path_;
        });
        if (is_hit || find_calls_) find_inlines(die, depth + 1);
        path_.pop_back();
      } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) {
        find_inlines(die, depth + 1);
      } else if (find_calls_ && (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)) {
        visit_call(die, tag == DW_TAG_call_site ? DW_AT_call_return_pc : DW_AT_low_pc);
      }
    }
  }

  void visit_call(Dwarf_Die& die, unsigned return_attribute) {
    Dwarf_Attribute attribute;
    Dwarf_Addr address = 0;
    if (dwarf_formaddr(dwarf_attr(&die, return_attribute, &attribute), &address) != 0) return;
    const auto at = std::ranges::lower_bound(addresses_, address - 1);
    if (at != addresses_.end() && *at == address - 1)
      hits_[static_cast<std::size_t>(at - addresses_.begin())].at_call = true;
  }

  SiblingSteps steps_;
  const RangeReader& ranges_;
  ChildLists& passed_;
  std::span<const std::uint64_t> addresses_;
  std::vector<Hit> hits_;
  std::size_t wanted_;
  bool find_calls_;
  std::vector<Dwarf_Die> path_;
};

}  // namespace

void RangeReader::for_each_hit(Dwarf_Die& die, std::span<const std::uint64_t> addresses,
                               const std::function<void(std::size_t)>& use) const {
  const bool has_list = dwarf_hasattr(&die, DW_AT_ranges) != 0;
  if (!has_list && dwarf_hasattr(&die, DW_AT_high_pc) == 0) return;
  Dwarf_Addr current_base = base;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  std::ptrdiff_t offset = split && has_list ? split_list_offset(die, *this) : 0;
  while ((offset = dwarf_ranges(&die, offset, &current_base, &start, &end)) > 0) {
    if (start <= 1) continue;
    for (auto at = std::ranges::lower_bound(addresses, start); at != addresses.end() && *at < end; ++at) {
      use(static_cast<std::size_t>(at - addresses.begin()));
    }
  }
}

std::vector<Hit> walk_unit(Dwarf_Die unit, const RangeReader& ranges, std::span<const std::uint64_t> addresses,
                           bool find_calls, ChildLists& passed) {
  passed.clear();
  return Walker(unit, ranges, addresses, find_calls, passed).walk(unit);
}

}  // namespace jeheap::detail
