#include "process/core_target.hpp"

#include <gelf.h>

#include <map>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "runtime/process_record.hpp"

namespace jeheap::detail {
namespace {

// The places of fields in elf_prstatus and elf_prpsinfo, on both processors.
constexpr std::size_t thread_id_at = 32;
constexpr std::size_t registers_at = 112;
constexpr std::size_t process_id_at = 24;
constexpr std::size_t arguments_at = 56;

}  // namespace

CoreTarget::CoreTarget(Pages image, std::string given_name, const ProcessOptions& options, std::optional<Time> time)
    : image_(std::move(image)), options_(options), time_(time) {
  name = std::move(given_name);
  most_bytes = image_.size();
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_memory(image_.data(), image_.size()), elf_end);
  GElf_Ehdr header = {};
  std::size_t count = 0;
  if (gelf_getehdr(elf.get(), &header) != nullptr) {
    processor = Processor::of(header.e_machine);
    if (processor == nullptr || header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
      fail(ErrorCode::unsupported,
           "{}: only cores of x86-64 and aarch64 processes can be read. Use `jeheap run` on others.", name);
    }
  }
  elf_getphdrnum(elf.get(), &count);
  GElf_Phdr segment;
  for (int i = 0; std::cmp_less(i, count) && gelf_getphdr(elf.get(), i, &segment) != nullptr; ++i) {
    const std::string_view stored =
        image_.view().substr(std::min<std::uint64_t>(segment.p_offset, image_.size()), segment.p_filesz);
    missing_bytes_ += segment.p_filesz - stored.size();
    // Nothing of a process's own lies in the upper half, and sums of the addresses that remain cannot overflow.
    const Range range = Range{segment.p_vaddr, segment.p_vaddr + segment.p_memsz}.within({0, std::uint64_t{1} << 56U});
    if (segment.p_type == PT_LOAD && !range.empty() && (mappings.empty() || range.start >= mappings.back().range.end)) {
      mappings.push_back(
          {range, (segment.p_flags & PF_R) != 0, (segment.p_flags & PF_W) != 0, (segment.p_flags & PF_X) != 0});
      if (!stored.empty()) segments_.push_back({range.within({0, range.start + stored.size()}), &stored.front()});
    }
    if (segment.p_type != PT_NOTE || stored.empty()) continue;
    Elf_Data* const notes =
        elf_getdata_rawchunk(elf.get(), static_cast<std::int64_t>(segment.p_offset), stored.size(), ELF_T_NHDR);
    GElf_Nhdr note;
    std::size_t owner = 0;
    std::size_t content = 0;
    for (std::size_t at = 0; notes != nullptr && (at = gelf_getnote(notes, at, &note, &owner, &content)) != 0;)
      read_note(note.n_type, stored.substr(content, note.n_descsz));
  }
  if (threads_.empty() || files_note_.empty()) {
    fail(ErrorCode::truncated,
         "{}: the core is cut or damaged, and has lost its list of threads or of files. Copy it again, or take "
         "another with room on the disk and under ulimit -c.",
         name);
  }
  add_files(files_note_);
  for (std::size_t at = 0; at < start_note_.size(); at += 2 * word_size) {
    constexpr std::uint64_t largest_page = 65536;
    const std::uint64_t value = field_at(start_note_, at + word_size);
    if (field_at(start_note_, at) == AT_RANDOM) name_mapping(value, "[stack]");
    if (field_at(start_note_, at) == AT_SYSINFO_EHDR) name_mapping(value, "[vdso]");
    if (field_at(start_note_, at) == AT_PAGESZ) page_size = std::clamp(value, smallest_page, largest_page);
  }
  if (missing_bytes_ != 0)
    damage = fmt::format("the core is cut, and lacks {}", format_bytes(static_cast<double>(missing_bytes_)));
}

void CoreTarget::read_note(std::uint32_t type, std::string_view content) {
  if (type == NT_PRSTATUS) {
    threads_.push_back({field_at<std::uint32_t>(content, thread_id_at)});
    content = content.substr(std::min(registers_at, content.size()));
  }
  if (!threads_.empty()) threads_.back().take_registers(*processor, type, content);
  if (type == NT_PRPSINFO) process_note_ = content;
  if (type == NT_AUXV) start_note_ = content;
  if (type == NT_FILE) files_note_ = content;
}

// The note has a count, the unit of offsets, each mapping's start, end and offset, and then their paths.
void CoreTarget::add_files(std::string_view note) {
  constexpr std::size_t head = 2 * word_size;
  constexpr std::size_t entry = 3 * word_size;
  const std::uint64_t count = std::min<std::uint64_t>(field_at(note, 0), note.size() / entry);
  std::string_view paths = note.substr(std::min(note.size(), head + count * entry));
  std::map<std::uint64_t, TargetMapping> all;
  for (const TargetMapping& mapping : mappings) all[mapping.range.start] = mapping;
  for (std::size_t at = head; at < head + count * entry; at += entry) {
    const Range range{field_at(note, at), field_at(note, at + word_size)};
    // gcore has no segment for a file's pages that it leaves out. Whether those are code is not known here.
    TargetMapping& mapping = all.try_emplace(range.start, TargetMapping{range, true}).first->second;
    mapping.offset = field_at(note, at + 2 * word_size) * field_at(note, word_size);
    mapping.path = take_until(paths, '\0');
    std::ranges::replace(mapping.path, '\n', '?');
  }
  mappings.clear();
  for (auto& [start, mapping] : all) {
    const bool is_sound = !mapping.range.empty() && mapping.range.end >> 56U == 0;
    if (is_sound && (mappings.empty() || start >= mappings.back().range.end)) mappings.push_back(std::move(mapping));
  }
}

void CoreTarget::name_mapping(std::uint64_t address, const char* label) {
  if (const TargetMapping* const found = mapping_at(address))
    mappings[static_cast<std::size_t>(found - mappings.data())].path = label;
}

std::vector<CoreTarget::Segment>::const_iterator CoreTarget::segment_from(std::uint64_t address) const {
  return std::ranges::upper_bound(segments_, address, {}, [](const Segment& one) { return one.range.end; });
}

void CoreTarget::transfer(std::span<Transfer> transfers) const {
  for (Transfer& one : transfers) {
    std::size_t done = 0;
    for (auto segment = segment_from(one.address);
         done < one.bytes.size() && segment != segments_.end() && segment->range.holds(one.address + done); ++segment) {
      const std::string_view stored(segment->bytes, segment->range.size());
      done += stored.copy(&one.bytes[done], one.bytes.size() - done, one.address + done - segment->range.start);
    }
    one.bytes = one.bytes.first(done);
  }
}

std::vector<Range> CoreTarget::used_parts(Range range) const {
  std::vector<Range> parts;
  for (auto segment = segment_from(range.start); segment != segments_.end() && segment->range.start < range.end;
       ++segment) {
    const Range part = segment->range.within(range);
    if (parts.empty() || parts.back().end != part.start) parts.push_back(part);
    parts.back().end = part.end;
  }
  return parts;
}

Seconds CoreTarget::hold_still(Seconds /*limit*/, const ThreadWork& work) {
  work(threads_);
  return {};
}

std::string CoreTarget::read_mappings() {
  std::string text;
  for (const TargetMapping& one : mappings) {
    text +=
        fmt::format("{:x}-{:x} {}{}{}p {:08x} 00:00 0 {}\n", one.range.start, one.range.end, one.readable ? 'r' : '-',
                    one.writable ? 'w' : '-', one.executable ? 'x' : '-', one.offset, one.path);
  }
  return text;
}

std::vector<std::filesystem::path> CoreTarget::places_of(const TargetMapping& mapping) const {
  const std::filesystem::path recorded = mapping.path.substr(0, mapping.path.rfind(" (deleted)"));
  std::vector<std::filesystem::path> places = options_.binaries;
  if (!options_.sysroot.empty()) places.push_back(options_.sysroot / recorded.relative_path());
  places.insert(places.end(), {recorded, std::filesystem::path(name).parent_path() / recorded.filename()});
  return places;
}

void CoreTarget::describe(DumpNotes& notes) const {
  notes.metadata.time = time_;
  notes.metadata.pid = field_at<std::uint32_t>(process_note_, process_id_at);
  // The kernel has put blanks between the arguments, as a title such as `nginx: worker process` has anyway.
  std::string_view stored = process_note_.substr(std::min(process_note_.size(), arguments_at));
  std::string arguments(take_until(stored, '\0'));
  if (!contains(arguments, ": ")) std::ranges::replace(arguments, ' ', '\0');
  name_process(arguments, notes.facts);
}

}  // namespace jeheap::detail
