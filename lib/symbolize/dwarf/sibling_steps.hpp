#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <array>
#include <vector>

#include "symbolize/elf/byte_reader.hpp"

namespace jeheap::detail {

/// Steps from one entry of a unit to the next. Most entries are declarations that a search only passes, and libdw
/// decodes every attribute of each. Here it decodes the first entry of each abbreviation, and where that shows a fixed
/// layout, the others are passed by it.
class SiblingSteps {
 public:
  /// What the entries of one abbreviation have in common.
  struct Kind {
    int tag = 0;
    bool has_addresses = false;
    std::uint32_t size = 0;        ///< 0 if it varies, or there are children.
    std::uint32_t sibling_at = 0;  ///< Where each has its sibling's offset, or 0 if that varies or there is none.
  };

  explicit SiblingSteps(Dwarf_Die root) {
    Dwarf* const dwarf = dwarf_cu_getdwarf(root.cu);
    const Dwarf_Off start = dwarf_dieoffset(&root) - dwarf_cuoffset(&root);
    Dwarf_Off end = 0;
    if (dwarf_nextcu(dwarf, start, &end, nullptr, nullptr, nullptr, nullptr) != 0) return;
    // A damaged header may claim more than the section has. Every step is then left to libdw.
    if (Dwarf_Die last; dwarf_offdie(dwarf, end - 1, &last) != nullptr && last.cu == root.cu)
      unit_ = {static_cast<const char*>(root.addr) - dwarf_cuoffset(&root), end - start};
  }

  Kind kind_of(Dwarf_Die& die) {
    const std::uint64_t code = ByteReader(unit_, offset_of(die)).leb128();
    if (code == 0 || code >= most_kinds) return learn(die);
    if (code >= kinds_.size()) kinds_.resize(code + 1);
    return kinds_[code].tag != 0 ? kinds_[code] : kinds_[code] = learn(die);
  }

  /// Moves `die`, which is of that kind, to its sibling. Returns false if it has none.
  bool step(Dwarf_Die& die, const Kind& kind) const {
    const std::size_t here = offset_of(die);
    const std::size_t next =
        kind.sibling_at != 0 ? ByteReader(unit_, here + kind.sibling_at).fixed(4) : here + kind.size;
    if (next <= here || next >= unit_.size()) return dwarf_siblingof(&die, &die) == 0;
    // Another core has unpacked these bytes, and the steps are too uneven for the processor to foresee.
    __builtin_prefetch(unit_.data() + std::min(next + 1024, unit_.size()));
    die.addr = const_cast<char*>(unit_.data() + next);
    die.abbrev = nullptr;
    return unit_[next] != 0;
  }

 private:
  static constexpr std::uint64_t most_kinds = 1U << 16U;

  [[nodiscard]] std::size_t offset_of(const Dwarf_Die& die) const {
    return static_cast<std::size_t>(static_cast<const char*>(die.addr) - unit_.data());
  }

  static bool has_fixed_size(unsigned form) {
    constexpr std::array forms = {DW_FORM_addr,  DW_FORM_data1, DW_FORM_data2,        DW_FORM_data4,
                                  DW_FORM_data8, DW_FORM_flag,  DW_FORM_flag_present, DW_FORM_implicit_const,
                                  DW_FORM_ref4,  DW_FORM_strp,  DW_FORM_strx1,        DW_FORM_strx2};
    return std::ranges::count(forms, form) != 0;
  }

  static Kind learn(Dwarf_Die& die) {
    Kind kind{dwarf_tag(&die), dwarf_hasattr(&die, DW_AT_ranges) != 0 || dwarf_hasattr(&die, DW_AT_high_pc) != 0};
    // libdw marks an unknown abbreviation with a pointer that leads nowhere.
    if (kind.tag == 0) return kind;
    const auto place_of = [&](const void* byte) {
      return static_cast<std::uint32_t>(static_cast<const char*>(byte) - static_cast<const char*>(die.addr));
    };
    unsigned name = 0;
    unsigned form = 0;
    for (std::size_t i = 0; dwarf_getabbrevattr(die.abbrev, i, &name, &form, nullptr) == 0; ++i) {
      if (!has_fixed_size(form)) return kind;
    }
    if (Dwarf_Attribute sibling; dwarf_attr(&die, DW_AT_sibling, &sibling) != nullptr && sibling.form == DW_FORM_ref4)
      kind.sibling_at = place_of(sibling.valp);
    else if (Dwarf_Die next; dwarf_haschildren(&die) == 0 && dwarf_siblingof(&die, &next) == 0)
      kind.size = place_of(next.addr);
    return kind;
  }

  std::string_view unit_;
  std::vector<Kind> kinds_;
};

}  // namespace jeheap::detail
