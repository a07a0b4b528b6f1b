#include "formats/memory_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/intern.hpp"
#include "base/text.hpp"

namespace jeheap::detail {
namespace {

bool is_file(std::string_view path) { return !path.empty() && !path.starts_with('[') && !path.starts_with("//anon"); }

bool is_library(std::string_view path) {
  const std::string_view name = file_name(path);
  return name.ends_with(".so") || contains(name, ".so.") || name.ends_with(".dylib") || path.starts_with("/memfd:");
}

}  // namespace

MemoryMap::MemoryMap(std::string_view lines) {
  while (!lines.empty()) add_line(take_until(lines, '\n'));
  adopt_moved_code();
}

bool MemoryMap::add_line(std::string_view line) {
  if (line.starts_with('/') && !mappings_.empty() && mappings_.back().path.empty() && mappings_.back().inode != 0) {
    mappings_.back().path = line;  // an editor that wraps at blanks moves a path to a line of its own
    return true;
  }
  std::string_view range = take_word(line);
  if (range.starts_with("0x") && !contains(range, "-")) {
    const auto start = to_number(range, 16);
    const auto end = to_number(take_word(line), 16);
    return start && end && add_freebsd({*start, *end}, line);
  }
  const bool macos = range.ends_with(':');
  if (macos) range.remove_suffix(1);
  const auto start = to_number(take_until(range, '-'), 16);
  const auto end = to_number(range, 16);
  if (!start || !end || *start > *end) return false;
  if (!macos) return add_linux({*start, *end}, line);
  mappings_.push_back({.start = *start, .end = *end, .path = trim(line), .executable = true});
  return true;
}

bool MemoryMap::add_linux(Mapping mapping, std::string_view rest) {
  const std::string_view permissions = take_word(rest);
  const auto offset = to_number(take_word(rest), 16);
  const std::string_view device = take_word(rest);
  const auto inode = to_number(take_word(rest));
  if (permissions.size() != 4 || !offset || !contains(device, ":") || !inode) return false;
  mapping.offset = *offset;
  mapping.has_offset = true;
  mapping.inode = *inode;
  mapping.executable = permissions[2] == 'x';
  mapping.path = trim(rest);
  if (mapping.path == "[stack]") stack_end_ = mapping.end;
  mappings_.push_back(mapping);
  return true;
}

bool MemoryMap::add_freebsd(Mapping mapping, std::string_view rest) {
  for (int skipped = 0; skipped < 3; ++skipped) take_word(rest);
  const std::string_view permissions = take_word(rest);
  if (permissions.size() != 3 || mapping.start > mapping.end) return false;
  mapping.executable = permissions[2] == 'x';
  if (const std::size_t vnode = rest.find(" vnode "); vnode != std::string_view::npos) {
    rest.remove_prefix(vnode + 7);
    mapping.path = trim(rest.substr(0, std::min(rest.rfind(" NCH "), rest.rfind(" CH "))));
  }
  mappings_.push_back(mapping);
  return true;
}

// To get huge pages, programs copy their code to anonymous memory or a hugetlbfs file, and put that in its place. It
// then fills a gap among the mappings of their own file.
void MemoryMap::adopt_moved_code() {
  const auto may_be_moved = [](const Mapping& one) {
    return one.executable && one.has_offset && one.path != "[vdso]" &&
           (!is_file(one.path) || one.path.ends_with(" (deleted)"));
  };
  for (std::size_t i = 0; i + 1 < mappings_.size(); ++i) {
    Mapping& moved = mappings_[i];
    if (!may_be_moved(moved)) continue;
    std::size_t next = i + 1;
    while (next + 1 < mappings_.size() && mappings_[next].executable && mappings_[next].path == moved.path) ++next;
    const Mapping& after = mappings_[next];
    if (!is_file(after.path) || after.path == moved.path) continue;
    const Mapping* const before = i > 0 && mappings_[i - 1].path == after.path ? &mappings_[i - 1] : nullptr;
    const std::uint64_t distance = after.start - moved.start;
    const bool inside = before != nullptr && before->offset < after.offset;
    if (!inside && !(after.executable && after.offset == distance)) continue;
    // Segments differ in how their addresses relate to their offsets, so a neighbour that is code is the better guide.
    const bool by_after = after.executable && after.offset >= distance;
    moved.offset =
        by_after || before == nullptr ? after.offset - distance : before->offset + moved.start - before->start;
    moved.path = after.path;
    moved.inode = after.inode;
  }
}

std::string_view MemoryMap::file_of_code_at(std::uint64_t start) const {
  const auto found = std::ranges::find(mappings_, start, &Mapping::start);
  return found != mappings_.end() && found->executable ? found->path : "";
}

void MemoryMap::add_modules(ProfileData& data) {
  std::map<std::pair<std::string_view, std::uint64_t>, ModuleId> known;
  std::map<std::string_view, std::uint64_t> image_starts;
  bool have_main = false;
  for (Mapping& mapping : mappings_) {
    if (!is_file(mapping.path)) continue;
    if (!mapping.has_offset)
      mapping.offset = mapping.start - image_starts.try_emplace(mapping.path, mapping.start).first->second;
    if (!mapping.executable) continue;
    ModuleId& id = known[{mapping.path, mapping.inode}];
    if (id == ModuleId{}) {
      constexpr std::string_view deleted = " (deleted)";
      Module module;
      module.deleted = mapping.path.ends_with(deleted);
      module.path = mapping.path.substr(0, mapping.path.size() - (module.deleted ? deleted.size() : 0));
      module.code_offset = mapping.offset;
      module.code_address = mapping.start;
      module.inode = mapping.inode;
      module.image_relative = !mapping.has_offset;
      module.main = !have_main && !is_library(module.path);
      have_main = have_main || module.main;
      id = data.modules.add(std::move(module));
    }
    mapping.module = id;
    Module& module = data.modules[id];
    const std::uint64_t end =
        std::max(module.code_offset + module.code_size, mapping.offset + mapping.end - mapping.start);
    module.code_offset = std::min(module.code_offset, mapping.offset);
    module.code_size = end - module.code_offset;
  }
}

void MemoryMap::resolve(ProfileData& data) {
  std::ranges::stable_sort(mappings_, {}, &Mapping::start);
  adopt_moved_code();
  add_modules(data);
  for (Location& location : data.locations) {
    // A call that never returns may be a mapping's last instruction, so look for the byte before.
    const std::uint64_t address = location.offset;
    const auto after = std::ranges::upper_bound(mappings_, address - 1, {}, &Mapping::start);
    if (after == mappings_.begin()) continue;
    const Mapping& mapping = *std::prev(after);
    if (address > mapping.end || mapping.module == ModuleId{}) continue;
    location.module = mapping.module;
    location.offset = address - mapping.start + mapping.offset;
  }
}

std::vector<std::pair<std::uint64_t, std::uint64_t>> MemoryMap::images() const {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> images;
  const Mapping* first = nullptr;
  for (const Mapping& mapping : mappings_) {
    if (!is_file(mapping.path)) continue;
    if (first == nullptr || first->path != mapping.path || first->offset != 0) first = &mapping;
    if (mapping.executable && first->offset == 0) images.emplace_back(mapping.start, first->start);
  }
  return images;
}

std::uint64_t MemoryMap::fingerprint() const {
  const auto program = std::ranges::find_if(mappings_, [](const Mapping& mapping) {
    return mapping.executable && is_file(mapping.path) && !is_library(mapping.path.substr(0, mapping.path.rfind(" (")));
  });
  std::uint64_t hash = MixHash{}(stack_end_);
  if (program != mappings_.end()) hash = MixHash{}(hash ^ program->start);
  for (const Mapping& mapping : mappings_) {
    if (mapping.path == "[vdso]") hash = MixHash{}(hash ^ mapping.start);
  }
  return hash;
}

bool MemoryMap::randomized() const {
  // Without randomisation the stack ends at, or a page below, a large round address.
  constexpr std::uint64_t round = 1U << 28U;
  return has_stack() && (stack_end_ + 0x10000) % round > 0x10000;
}

void place_in_modules_of(const ProfileData& dump, ProfileData& addresses) {
  addresses.modules = dump.modules;
  std::map<std::uint64_t, ModuleId> by_start;
  for (const ModuleId id : dump.modules.ids()) {
    by_start[dump.modules[id].code_address] = id;
    addresses.modules[id].status = SymbolStatus::missing;
  }
  for (Location& location : addresses.locations) {
    const ModuleId id = std::prev(by_start.upper_bound(location.offset - 1))->second;
    const Module& module = dump.modules[id];
    if (location.offset - 1 - module.code_address >= module.code_size) continue;
    location = {location.offset - module.code_address + module.code_offset, id, {}};
  }
}

AddressSpace::AddressSpace(const ProfileData& data) : data_(data), starts_(data.modules.size()) {
  for (const ModuleId id : data.modules.ids()) {
    if (id != ModuleId{}) order_.push_back(id);
  }
  std::ranges::stable_partition(order_, [&](ModuleId id) { return data.modules[id].main; });

  std::map<std::uint64_t, std::uint64_t> taken;  // start by end
  std::uint64_t spare = std::uint64_t{0x7100} << 32U;
  const auto is_free = [&](std::uint64_t start, std::uint64_t size) {
    const auto next = taken.upper_bound(start);
    return next == taken.end() || next->second >= start + size;
  };
  for (const ModuleId id : order_) {
    const std::uint64_t size = data.modules[id].code_size;
    std::uint64_t start = data.modules[id].code_address;
    while (!is_free(start, size) && spare >> 48U == 0) start = std::exchange(spare, spare + (std::uint64_t{1} << 32U));
    taken[start + size] = start;
    starts_[id] = start;
  }
}

std::uint64_t AddressSpace::address(LocationId location) const {
  const Location& where = data_.locations[location];
  return starts_[where.module] + where.offset - data_.modules[where.module].code_offset;
}

}  // namespace jeheap::detail
