#include "symbolize/dwarf/split_units.hpp"

#include <dwarf.h>

#include <map>
#include <utility>

#include "symbolize/dwarf/die_names.hpp"
#include "symbolize/elf/byte_reader.hpp"

namespace jeheap::detail {
namespace {

namespace fs = std::filesystem;

DwarfImage::Sections dwo_sections(Unpacker& source) {
  DwarfImage::Sections sections;
  for (const char* name :
       {".debug_info.dwo", ".debug_abbrev.dwo", ".debug_str.dwo", ".debug_str_offsets.dwo", ".debug_rnglists.dwo"}) {
    sections[name] = source.section(name);
  }
  return sections;
}

// Cuts a package's sections down to one unit's part, by its .debug_cu_index. Returns false if the unit is not there.
bool select_unit(std::string_view index, std::uint64_t id, DwarfImage::Sections& sections) {
  ByteReader in(index);
  const bool standard = (in.fixed(4) & 0xffffU) == 5;
  const std::uint64_t columns = in.fixed(4);
  const std::uint64_t units = in.fixed(4);
  const std::uint64_t slots = in.fixed(4);
  ByteReader ids(in.take(8 * slots));
  ByteReader rows(in.take(4 * slots));
  std::uint64_t row = 0;
  while (!ids.done() && row == 0) {
    const std::uint64_t slot_row = rows.fixed(4);
    if (ids.fixed(8) == id) row = slot_row;
  }
  if (row == 0 || row > units || columns > 16) return false;
  ByteReader kinds(in.take(4 * columns));
  ByteReader offsets(in.take(4 * columns * units), 4 * columns * (row - 1));
  ByteReader sizes(in.take(4 * columns * units), 4 * columns * (row - 1));
  const std::map<std::uint64_t, const char*> names = {{1, ".debug_info.dwo"},
                                                      {3, ".debug_abbrev.dwo"},
                                                      {6, ".debug_str_offsets.dwo"},
                                                      {standard ? 8 : 0, ".debug_rnglists.dwo"}};
  while (!kinds.done()) {
    const auto name = names.find(kinds.fixed(4));
    const std::uint64_t offset = offsets.fixed(4);
    const std::uint64_t size = sizes.fixed(4);
    if (name != names.end()) sections[name->second] = ByteReader(sections[name->second], offset).take(size);
  }
  return !in.failed();
}

std::uint64_t unit_id(Dwarf_CU* unit) {
  std::uint64_t id = 0;
  dwarf_cu_info(unit, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  return id;
}

}  // namespace

std::vector<fs::path> SplitUnits::dwo_paths(Dwarf_Die skeleton) const {
  fs::path name = string_attribute(skeleton, DW_AT_dwo_name);
  if (name.empty()) name = string_attribute(skeleton, DW_AT_GNU_dwo_name);
  const fs::path compiled = string_attribute(skeleton, DW_AT_comp_dir) / name;
  std::vector<fs::path> paths = {compiled};
  if (!places_.sysroot.empty()) paths.push_back(places_.sysroot / compiled.relative_path());
  for (const fs::path& directory : places_.directories)
    paths.insert(paths.end(), {directory / name.relative_path(), directory / name.filename()});
  return paths;
}

std::unique_ptr<SplitUnit> SplitUnits::link(Dwarf_Die skeleton, std::uint64_t id, DwarfImage::Sections sections,
                                            const GElf_Ehdr& like) const {
  auto unit = std::make_unique<SplitUnit>();
  unit->ranges.split = true;
  dwarf_lowpc(&skeleton, &unit->ranges.base);
  // The unit's addresses, and before DWARF 5 its ranges, stay in the main file.
  const auto address_base = number_attribute(skeleton, DW_AT_addr_base);
  sections[".debug_addr.dwo"] =
      ByteReader(addresses_, address_base.value_or(number_attribute(skeleton, DW_AT_GNU_addr_base).value_or(0))).rest();
  unit->ranges.lists = sections[".debug_rnglists.dwo"];
  if (!address_base) {
    // libdw reads offsets 0 and 1 as "start" and "done", so a list at the very front needs something before it.
    const std::uint64_t base = number_attribute(skeleton, DW_AT_GNU_ranges_base).value_or(0);
    if (base == 0) unit->old_ranges = std::string(16, '\0') + std::string(ranges_);
    sections[".debug_ranges.dwo"] = base == 0 ? unit->old_ranges : ranges_;
    unit->ranges.bias = base == 0 ? 16 : base;
  }
  unit->image = std::make_unique<DwarfImage>(sections, like);
  std::uint8_t type = 0;
  for (Dwarf_CU* cu = nullptr;
       dwarf_get_units(unit->image->get(), cu, &cu, nullptr, &type, &unit->root, nullptr) == 0;) {
    if (type == DW_UT_split_compile && unit_id(cu) == id) return unit;
  }
  return nullptr;
}

std::unique_ptr<SplitUnit> SplitUnits::open(Dwarf_Die skeleton) {
  for (const fs::path& path : std::exchange(places_.packages, {})) {
    const ElfPtr file = ElfFile::open(path).file;
    if (!file || file->section(".debug_cu_index") == nullptr) continue;
    Package& package = packages_.emplace_back();
    package.source = std::make_unique<Unpacker>(file);
    package.sections = dwo_sections(*package.source);
    package.index = package.source->section(".debug_cu_index");
  }

  const std::uint64_t id = unit_id(skeleton.cu);
  for (const Package& package : packages_) {
    DwarfImage::Sections sections = package.sections;
    if (!select_unit(package.index, id, sections)) continue;
    if (auto unit = link(skeleton, id, sections, package.source->file().header)) return unit;
  }
  for (const fs::path& path : dwo_paths(skeleton)) {
    const ElfPtr file = ElfFile::open(path).file;
    if (!file) continue;
    auto source = std::make_unique<Unpacker>(file);
    if (auto unit = link(skeleton, id, dwo_sections(*source), file->header)) {
      unit->source = std::move(source);
      return unit;
    }
  }
  return nullptr;
}

}  // namespace jeheap::detail
