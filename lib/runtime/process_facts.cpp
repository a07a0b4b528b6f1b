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
  return MemoryUse{*allocated, *active, *resident, own_resident_bytes()};
}

std::uint64_t allocated_bytes() {
  const auto use = read_memory_use(find_jemalloc());
  return use ? use->allocated : own_resident_bytes();
}

std::map<std::uint64_t, std::string> read_build_ids(std::string_view maps, const MemoryFile& scratch) {
  const MemoryMap map(maps);
  std::map<std::uint64_t, std::string> ids;
  for (const auto& [code, image] : map.images()) {
    if (std::string id = read_build_id(image, scratch); !id.empty()) ids[code] = std::move(id);
  }
  return ids;
}

}  // namespace jeheap::detail
