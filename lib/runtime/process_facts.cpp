#include "runtime/process_facts.hpp"

#include <link.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include <sys/mman.h>
#include "base/text.hpp"
#include "formats/memory_map.hpp"
#include "runtime/process_record.hpp"

namespace jeheap::detail {
namespace {

namespace fs = std::filesystem;

template <typename Record>
bool copy_records(const MemoryFile& scratch, std::uint64_t address, std::span<Record> records) {
  return scratch.copy_from(address, {reinterpret_cast<char*>(records.data()), records.size_bytes()});
}

std::string read_build_id(std::uint64_t image, const MemoryFile& scratch) {
  ElfW(Ehdr) header;
  if (!copy_records(scratch, image, std::span(&header, 1)) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return {};
  std::vector<ElfW(Phdr)> segments(header.e_phnum);
  if (!copy_records(scratch, image + header.e_phoff, std::span(segments))) return {};
  const auto first = std::ranges::find(segments, PT_LOAD, &ElfW(Phdr)::p_type);
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_NOTE || first == segments.end()) continue;
    std::string notes(std::min<std::size_t>(segment.p_memsz, 4096), '\0');
    if (!scratch.copy_from(image + segment.p_vaddr - (first->p_vaddr - first->p_offset), notes)) continue;
    if (const std::string_view id = find_build_id(notes, segment.p_align); !id.empty()) return to_hex(id);
  }
  return {};
}

// The number after `key` in a file of `key number` lines, or with no key the file's first word; 0 if there is none.
double read_number(const fs::path& path, std::string_view key = {}) {
  const std::string text = read_if_present(path).value_or("");
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    if (key.empty() || take_word(line) == key) return static_cast<double>(to_number(take_word(line)).value_or(0));
  }
  return 0;
}

}  // namespace

std::string_view find_build_id(std::string_view notes, std::size_t segment_alignment) {
  const std::size_t alignment = segment_alignment == 8 ? 8 : 4;
  const auto padded = [&](std::size_t size) { return (size + alignment - 1) / alignment * alignment; };
  for (ElfW(Nhdr) note; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t description = padded(sizeof note + note.n_namesz);
    if (description + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with("GNU"))
      return notes.substr(description, note.n_descsz);
    notes.remove_prefix(std::min(notes.size(), padded(description + note.n_descsz)));
  }
  return {};
}

bool has_room_to_work() {
  // A thread's first call has jemalloc map a new arena, and crashes in jemalloc if that fails. An arena takes 6 MiB.
  constexpr std::size_t room = 12U << 20U;
  void* const trial = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return trial != MAP_FAILED && munmap(trial, room) == 0;
}

std::optional<MemoryUse> read_memory_use(const Jemalloc& jemalloc) {
  jemalloc.write("epoch", std::uint64_t{1});
  const auto allocated = jemalloc.read<std::size_t>("stats.allocated");
  const auto active = jemalloc.read<std::size_t>("stats.active");
  const auto resident = jemalloc.read<std::size_t>("stats.resident");
  if (!allocated || !active || !resident) return std::nullopt;
  return MemoryUse{*allocated, *active, *resident, ProcFolder().resident_bytes()};
}

std::uint64_t allocated_bytes() {
  const auto use = read_memory_use(find_jemalloc());
  return use ? use->allocated : ProcFolder().resident_bytes();
}

std::map<std::uint64_t, std::string> read_build_ids(std::string_view maps, const MemoryFile& scratch) {
  const MemoryMap map(maps);
  std::map<std::uint64_t, std::string> ids;
  for (const auto& [code, image] : map.images()) {
    if (std::string id = read_build_id(image, scratch); !id.empty()) ids[code] = std::move(id);
  }
  return ids;
}

double memory_pressure(const fs::path& root) {
  const double machine = 1024 * read_number(root / "proc/meminfo", "MemTotal:");
  double pressure = -1;
  const std::string groups = read_if_present(root / "proc/self/cgroup").value_or("");
  for (std::string_view rest = groups; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    const bool unified = controllers.empty();
    if (!unified && !contains(controllers, "memory")) continue;
    // A container may see its own group at the top, under a path that names the host's.
    for (fs::path group = line;; group = group.parent_path()) {
      const fs::path directory = root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/memory") / group.relative_path();
      const double limit = read_number(directory / (unified ? "memory.max" : "memory.limit_in_bytes"));
      if (limit > 0 && limit < machine) {
        const double used = read_number(directory / (unified ? "memory.current" : "memory.usage_in_bytes"));
        pressure = std::max(
            pressure,
            (used - read_number(directory / "memory.stat", unified ? "inactive_file" : "total_inactive_file")) / limit);
      }
      if (!group.has_relative_path()) break;
    }
  }
  return pressure >= 0 || machine == 0 ? std::max(pressure, 0.0)
                                       : static_cast<double>(ProcFolder().resident_bytes()) / machine;
}

}  // namespace jeheap::detail
