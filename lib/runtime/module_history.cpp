#include "runtime/module_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "model/label_marks.hpp"
#include "runtime/loaded_modules.hpp"
#include "runtime/process_facts.hpp"

namespace jeheap::detail {

constinit ModuleHistory own_module_history = {};

namespace {

constexpr std::size_t most_modules = std::tuple_size_v<decltype(ModuleHistory::seen)>;
/// A module's made-up frame is this plus its index.
constexpr std::uint64_t first_module_mark = 0xfffd'0000'0000'0000;

/// Beyond user space, but within the 56 bits that readers take for an address.
constexpr std::uint64_t spare_start(std::size_t index) { return 0x00f0'0000'0000'0000 + (std::uint64_t{index} << 36U); }

bool holds_call_before(const SeenModule& module, std::uint64_t address) {
  return address - 1 - module.code_start < module.code_end - module.code_start;
}

/// A module that is on this thread's stack, and so cannot be unloaded while we read it.
struct LoadedModule {
  explicit LoadedModule(const FoundModule& found) : path(found.entry->l_name) {
    const auto* const header = static_cast<const ElfW(Ehdr)*>(found.start);
    if (std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return;
    const auto* const segments =
        reinterpret_cast<const ElfW(Phdr)*>(static_cast<const char*>(found.start) + header->e_phoff);
    const std::uintptr_t page = getauxval(AT_PAGESZ);
    for (const ElfW(Phdr) & segment : std::span(segments, header->e_phnum)) {
      const std::uintptr_t start = found.entry->l_addr + segment.p_vaddr;
      if (segment.p_type == PT_NOTE && build_id.empty())
        build_id = find_build_id({reinterpret_cast<const char*>(start), segment.p_memsz}, segment.p_align);
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
      if (code_start == 0) code_start = start / page * page, code_offset = segment.p_offset / page * page;
      code_end = (start + segment.p_memsz + page - 1) / page * page;
    }
    identity = std::hash<std::string_view>{}(path) ^ std::hash<std::string_view>{}(build_id) ^ (code_end - code_start);
  }

  std::string_view path;
  std::string_view build_id;
  std::uint64_t identity = 0;
  std::uintptr_t code_start = 0;
  std::uintptr_t code_end = 0;
  std::uint64_t code_offset = 0;
};

constexpr std::size_t needs_no_mark = ~std::size_t{0};

/// The index to mark the module's stacks with. It is `most_modules` if one is needed and there is no room.
std::size_t remember(ModuleHistory& history, const LoadedModule& module) {
  bool is_first_here = true;
  const std::size_t count = std::min<std::size_t>(history.count, most_modules);
  for (std::size_t i = 0; i < count; ++i) {
    const SeenModule& seen = history.seen[i];
    if (!seen.ready || seen.code_end <= module.code_start || seen.code_start >= module.code_end) continue;
    if (seen.identity == module.identity && seen.code_start == module.code_start)
      return seen.is_first_here ? needs_no_mark : i;
    is_first_here = false;
  }
  const std::size_t index = count < most_modules ? std::min<std::size_t>(history.count++, most_modules) : most_modules;
  if (index < most_modules) {
    SeenModule& fresh = history.seen[index];
    fresh.is_first_here = is_first_here;
    fresh.build_id_size = static_cast<std::uint8_t>(module.build_id.copy(fresh.build_id.data(), fresh.build_id.size()));
    fresh.identity = module.identity;
    fresh.code_start = module.code_start;
    fresh.code_end = module.code_end;
    fresh.code_offset = module.code_offset;
    if (module.path.size() < fresh.path.size()) module.path.copy(fresh.path.data(), fresh.path.size());
    fresh.ready = true;
  }
  return is_first_here ? needs_no_mark : index;
}

std::string real_path_of(const SeenModule& module, const std::filesystem::path& directory) {
  // The hook may make no system call, so a relative path is resolved only now. If the process has changed its
  // directory since, the file is not found, or is refused as another build.
  std::error_code unresolved;
  const std::filesystem::path path = std::filesystem::weakly_canonical(directory / module.path.data(), unresolved);
  return unresolved || module.path[0] == 0 ? "/(unloaded library)" : printable(path.native());
}

}  // namespace

void note_modules(ModuleHistory& history, void** frames, unsigned* count, unsigned most) {
  if (const link_map* const loader = loader_entry(); loader == nullptr || loader->l_next == nullptr) return;
  std::array<std::uint64_t, 8> marks;
  std::size_t mark_count = 0;
  FoundModule found = {};
  bool is_nameless = false;
  for (void*& frame : std::span(frames, *count)) {
    if (frame <= found.start || frame > found.end) {
      is_nameless = false;
      if (find_module(static_cast<char*>(frame) - 1, &found) != 0) found = {};
      if (found.entry == nullptr || is_permanent_module(found.entry)) continue;
      const std::size_t index = remember(history, LoadedModule(found));
      if (index == needs_no_mark || std::count(marks.begin(), marks.begin() + mark_count, index) != 0) continue;
      is_nameless = index == most_modules || mark_count == marks.size();
      if (!is_nameless) marks[mark_count++] = index;
    }
    // No name is better than that of the module which was here before.
    if (is_nameless) frame = reinterpret_cast<void*>(spare_start(most_modules));
  }

  if (mark_count == 0 || most <= marks.size()) return;
  *count = std::min(*count, most - static_cast<unsigned>(mark_count));
  for (std::size_t i = 0; i < mark_count; ++i)
    frames[(*count)++] = reinterpret_cast<void*>(first_module_mark + marks[i]);
}

UnloadedModules::UnloadedModules(ProcessDescription& process, const ModuleHistory& history,
                                 const std::filesystem::path& directory) {
  const std::uint32_t count = std::min<std::uint32_t>(history.count, most_modules);
  if (count == 0) return;
  const MemoryMap map(process.maps);
  std::string more_maps;
  for (std::uint32_t i = 0; i < count; ++i) {
    const SeenModule& module = history.seen[i];
    if (!module.ready) continue;
    const std::string build_id = to_hex({module.build_id.data(), module.build_id_size});
    const auto id_here = process.notes.build_ids.find(module.code_start);
    const bool has_id_here = id_here != process.notes.build_ids.end();
    std::string_view file_here = map.file_of_code_at(module.code_start);
    file_here = file_name(file_here.substr(0, file_here.rfind(" (deleted)")));
    const bool gone = build_id.empty() ? has_id_here || file_here != file_name(real_path_of(module, directory))
                                       : !has_id_here || !id_here->second.starts_with(build_id);
    known_.push_back({&module, i, gone});
    has_work_ = has_work_ || gone || !module.is_first_here;
    if (!gone) continue;
    // Readers tell two files of one path apart by their inodes, so the identity stands in for that.
    more_maps += fmt::format("{:x}-{:x} r-xp {:08x} 00:00 {} {}\n", spare_start(i),
                             spare_start(i) + (module.code_end - module.code_start), module.code_offset,
                             module.identity >> 1U, real_path_of(module, directory));
    if (!build_id.empty()) process.notes.build_ids[spare_start(i)] = build_id;
  }
  process.maps += more_maps;
}

void UnloadedModules::place(std::vector<std::uint64_t>& stack) const {
  std::vector<std::uint64_t> marked;
  const std::uint32_t labels = label_set_of(stack);
  if (labels != 0) stack.pop_back();
  for (; !stack.empty() && stack.back() - first_module_mark < most_modules; stack.pop_back())
    marked.push_back(stack.back() - first_module_mark);
  for (std::uint64_t& address : stack) {
    const Known* holder = nullptr;
    for (const Known& one : known_) {
      if (!holds_call_before(*one.module, address)) continue;
      if (std::ranges::count(marked, one.index) != 0 || (holder == nullptr && one.module->is_first_here)) holder = &one;
    }
    if (holder != nullptr && holder->gone) address += spare_start(holder->index) - holder->module->code_start;
  }
  if (labels != 0) stack.push_back(first_label_mark + labels);
}

}  // namespace jeheap::detail
