#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "symbolize/elf/elf_file.hpp"

namespace jeheap::detail {

/// libdw's handle on sections that lie anywhere in memory, and which must outlive it.
///
/// Given a file, libdw would unpack every section with zlib, could not read zstd or a `.dwp`, and would open the files
/// that the DWARF names. So it is given an ELF image of empty sections, whose data then point at ours.
class DwarfImage {
 public:
  using Sections = std::map<std::string, std::string_view>;

  DwarfImage(const Sections& sections, const GElf_Ehdr& like);

  /// Null if libdw refused the sections.
  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }

 private:
  std::unique_ptr<std::string> image_ = std::make_unique<std::string>();
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

}  // namespace jeheap::detail
