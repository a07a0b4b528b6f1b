#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "symbolize/dwarf/dwarf_image.hpp"
#include "symbolize/dwarf/unit_walk.hpp"
#include "symbolize/elf/unpack.hpp"

namespace jeheap::detail {

/// The entries that `-gsplit-dwarf` moved out of a unit.
struct SplitUnit {
  std::unique_ptr<Unpacker> source;  ///< Null if the sections are a package's.
  std::string old_ranges;
  std::unique_ptr<DwarfImage> image;
  Dwarf_Die root = {};
  RangeReader ranges;
};

/// Finds split units in `.dwo` files and `.dwp` packages, and checks their ids.
class SplitUnits {
 public:
  struct Places {
    std::vector<std::filesystem::path> packages;
    std::vector<std::filesystem::path> directories;  ///< For `.dwo` files that are not where they were compiled.
    std::filesystem::path sysroot;
  };

  /// `addresses` and `ranges` are the main file's .debug_addr and .debug_ranges.
  SplitUnits(Places places, std::string_view addresses, std::string_view ranges)
      : places_(std::move(places)), addresses_(addresses), ranges_(ranges) {}

  /// Null if it is not found.
  std::unique_ptr<SplitUnit> open(Dwarf_Die skeleton);

 private:
  struct Package {
    std::unique_ptr<Unpacker> source;
    DwarfImage::Sections sections;
    std::string_view index;
  };

  [[nodiscard]] std::vector<std::filesystem::path> dwo_paths(Dwarf_Die skeleton) const;
  [[nodiscard]] std::unique_ptr<SplitUnit> link(Dwarf_Die skeleton, std::uint64_t id, DwarfImage::Sections sections,
                                                const GElf_Ehdr& like) const;

  Places places_;
  std::string_view addresses_;
  std::string_view ranges_;
  std::vector<Package> packages_;
};

}  // namespace jeheap::detail
