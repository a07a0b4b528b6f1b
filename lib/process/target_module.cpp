#include "process/target_module.hpp"

#include <link.h>
#include <sys/stat.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/process_facts.hpp"

namespace jeheap::detail {
namespace {

// With no first page in the core, the file that the core names is all that there is to go by.
std::string first_page_of(const Target& target, const TargetMapping& mapping) {
  std::string head = target.bytes_at(mapping.range.start, smallest_page);
  if (!head.empty() || target.pid) return head;
  for (const std::filesystem::path& place : target.places_of(mapping)) {
    if (head.empty() && file_name(mapping.path).starts_with(place.filename().native()))
      head = read_start(place, smallest_page).value_or("");
  }
  return head;
}

std::vector<Elf64_Phdr> headers_in(std::string_view head) {
  const auto header = field_at<Elf64_Ehdr>(head, 0);
  std::vector<Elf64_Phdr> all(std::min<std::size_t>(header.e_phnum, head.size() / sizeof(Elf64_Phdr)));
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = field_at<Elf64_Phdr>(head, header.e_phoff + i * sizeof all[i]);
  return all;
}

std::string build_id_in(std::string_view image) {
  for (const Elf64_Phdr& one : headers_in(image.substr(0, smallest_page))) {
    if (one.p_type != PT_NOTE || one.p_offset > image.size()) continue;
    if (const std::string_view id = find_build_id(image.substr(one.p_offset, one.p_filesz), one.p_align); !id.empty())
      return to_hex(id);
  }
  return {};
}

// Stripping a file changes where its section headers are, which the ELF header tells, and nothing else here.
bool starts_alike(std::string_view one, std::string_view other) {
  constexpr std::size_t skipped = sizeof(Elf64_Ehdr);
  return one.size() > skipped && other.size() > skipped &&
         one.substr(skipped) == other.substr(skipped, one.size() - skipped);
}

}  // namespace

TargetModule::TargetModule(const Target& target, const TargetMapping& first, std::string head)
    : path(first.path.substr(0, first.path.rfind(" (deleted)"))),
      build_id(build_id_in(head)),
      machine(field_at<Elf64_Ehdr>(head, 0).e_machine),
      target_(target),
      first_(first),
      head_(std::move(head)) {
  const std::vector<Elf64_Phdr> headers = headers_in(head_);
  if (const auto load = std::ranges::find(headers, PT_LOAD, &Elf64_Phdr::p_type); load != headers.end())
    bias = first.range.start - (load->p_vaddr - load->p_offset);
  for (const Elf64_Phdr& one : headers) {
    const Range range{bias + one.p_vaddr, bias + one.p_vaddr + one.p_memsz};
    if (one.p_type == PT_LOAD && range.end >> 56U == 0) {
      segments.push_back({range, range.within({0, range.start + one.p_filesz}), one.p_offset, (one.p_flags & PF_W) != 0,
                          (one.p_flags & PF_X) != 0});
    }
    if (one.p_type == PT_GNU_RELRO) relocated = range;
    if (one.p_type == PT_GNU_EH_FRAME) unwinding_index_ = range;
    if (one.p_type == PT_DYNAMIC) dynamic_section = range.start;
    if (one.p_type == PT_TLS && one.p_align != 0) {
      thread_local_bytes = (one.p_memsz + one.p_align - 1) / one.p_align * one.p_align;
      thread_local_alignment = one.p_align;
    }
    // Linkers put a note of another kind far into some files.
    if (one.p_type == PT_NOTE && build_id.empty() && one.p_offset >= smallest_page)
      build_id =
          to_hex(find_build_id(target.bytes_at(range.start, std::min(range.size(), smallest_page)), one.p_align));
  }
  is_program = !contains(file_name(path), ".so");
}

const std::filesystem::path& TargetModule::file() const {
  if (file_) return *file_;
  for (const std::filesystem::path& place : target_.places_of(first_)) {
    const Descriptor opened = open_regular(place);
    struct stat status = {};
    if (!opened || fstat(opened.get(), &status) != 0) continue;
    Pages image = Pages::of_file(opened.get(), static_cast<std::size_t>(status.st_size));
    if (!starts_alike(head_, image.view()) || (!build_id.empty() && build_id_in(image.view()) != build_id)) continue;
    image_ = std::move(image);
    return file_.emplace(place);
  }
  return file_.emplace();
}

std::string_view TargetModule::in_file(const Segment& segment) const {
  return file().empty() || segment.offset > image_.size() ? ""
                                                          : image_.view().substr(segment.offset, segment.stored.size());
}

std::string_view TargetModule::content(const Segment& segment) const {
  if (!segment.writable && !file().empty()) return in_file(segment);
  const auto [copy, added] = copies_.try_emplace(&segment);
  if (added) copy->second = target_.bytes_at(segment.stored.start, std::min(segment.stored.size(), target_.most_bytes));
  return copy->second;
}

std::string TargetModule::bytes_at(std::uint64_t address, std::size_t size) const {
  const Segment* const segment = segment_at(address);
  if (segment == nullptr) return {};
  if (segment->writable || file().empty()) return target_.bytes_at(address, size);
  const std::string_view stored = in_file(*segment);
  return std::string(stored.substr(std::min<std::uint64_t>(address - segment->range.start, stored.size()), size));
}

std::string TargetModule::text_at(std::uint64_t address, std::size_t longest) const {
  const std::string bytes = bytes_at(address, longest);
  return bytes.substr(0, bytes.find('\0'));
}

std::vector<std::uint64_t> TargetModule::find_text(std::string_view text) const {
  constexpr std::size_t most_found = 1000;
  std::vector<std::uint64_t> found;
  // Where code has a segment to itself, constants lie in one that follows it, or with lld in a large one before it.
  const bool has_code_apart =
      std::ranges::any_of(segments, [](const Segment& one) { return !one.writable && !one.executable; });
  for (const Segment& segment : segments) {
    if (segment.writable || (segment.executable && has_code_apart)) continue;
    const std::string_view bytes = content(segment);
    for (const char* at = bytes.data(); found.size() < most_found && !bytes.empty(); ++at) {
      at = static_cast<const char*>(
          memmem(at, static_cast<std::size_t>(bytes.data() + bytes.size() - at), text.data(), text.size()));
      if (at == nullptr) break;
      found.push_back(segment.range.start + static_cast<std::uint64_t>(at - bytes.data()));
    }
  }
  return found;
}

const TargetModule::Segment* TargetModule::segment_at(std::uint64_t address) const {
  const auto found = std::ranges::find_if(segments, [&](const Segment& one) { return one.range.holds(address); });
  return found == segments.end() ? nullptr : &*found;
}

bool TargetModule::has_code_at(std::uint64_t address) const {
  const Segment* const segment = segment_at(address);
  return segment != nullptr && segment->executable;
}

bool TargetModule::has_variable_at(std::uint64_t address) const {
  const Segment* const segment = segment_at(address);
  return segment != nullptr && segment->writable && !relocated.holds(address);
}

// Every linker writes .eh_frame_hdr as four bytes of encodings, a pointer, a count and sorted pairs of 32-bit offsets.
Range TargetModule::function_at(std::uint64_t address) const {
  constexpr std::size_t table_at = 12;
  const std::string head = bytes_at(unwinding_index_.start, table_at);
  if (!head.starts_with("\x01\x1b\x03\x3b")) return {};
  const auto start_of = [&](std::uint64_t index) {
    const auto offset = field_at<std::int32_t>(bytes_at(unwinding_index_.start + table_at + 8 * index, 4), 0);
    return unwinding_index_.start + static_cast<std::uint64_t>(std::int64_t{offset});
  };
  const std::uint64_t count = field_at<std::uint32_t>(head, 8);
  std::uint64_t after = 0;
  for (std::uint64_t end = count; after < end;) {
    const std::uint64_t middle = (after + end) / 2;
    if (start_of(middle) <= address)
      after = middle + 1;
    else
      end = middle;
  }
  return after == 0 || after == count ? Range{} : Range{start_of(after - 1), start_of(after)};
}

std::uint64_t TargetModule::zeroed_bytes() const {
  std::uint64_t sum = 0;
  for (const Segment& segment : segments) sum += segment.range.size() - segment.stored.size();
  return sum;
}

TargetModules find_modules(Target& target) {
  TargetModules modules;
  for (const TargetMapping& mapping : target.mappings) {
    // A small module's later segments may start in the file's first page too.
    const bool is_known = !modules.empty() && mapping.path.starts_with(modules.back().path) &&
                          mapping.range.start < modules.back().segments.back().range.end;
    if (!mapping.is_file() || mapping.offset != 0 || mapping.shared || mapping.path.starts_with("/dev/") || is_known)
      continue;
    std::string head = first_page_of(target, mapping);
    if (!head.starts_with(ELFMAG "\2")) continue;
    const TargetModule& module = modules.emplace_back(target, mapping, std::move(head));
    // A debugger or a symbolizer maps such files whole, and they are then only data.
    const auto is_loaded = [&](const TargetModule::Segment& one) {
      const TargetMapping* const there = target.mapping_at(one.range.start);
      return one.range.empty() || (there != nullptr && (there != &mapping || !one.writable));
    };
    if (module.segments.empty() || !std::ranges::all_of(module.segments, is_loaded)) modules.pop_back();
  }
  for (TargetMapping& mapping : target.mappings) {
    if (target.pid || !mapping.is_file() || mapping.writable) continue;
    // A segment starts and ends inside a page, so this looks at both ends of the first.
    for (const std::uint64_t address : {mapping.range.start, mapping.range.start + target.page_size - 1}) {
      const TargetModule* const module = module_at(modules, address);
      mapping.executable = mapping.executable || (module != nullptr && module->has_code_at(address));
    }
  }
  return modules;
}

const TargetModule* module_at(const TargetModules& modules, std::uint64_t address) {
  const auto found = std::ranges::partition_point(
      modules, [&](const TargetModule& one) { return one.segments.back().range.end <= address; });
  return found != modules.end() && found->segment_at(address) != nullptr ? &*found : nullptr;
}

std::vector<std::string> load_order(const Target& target, const TargetModules& modules) {
  constexpr std::size_t most_libraries = 4096;
  constexpr std::size_t longest_path = 4096;
  std::vector<std::string> names;
  const auto program = std::ranges::find_if(modules, &TargetModule::is_program);
  const std::string entries = program == modules.end() ? "" : target.bytes_at(program->dynamic_section, smallest_page);
  std::size_t at = 0;
  while (field_at(entries, at) != DT_NULL && field_at(entries, at) != DT_DEBUG) at += sizeof(Elf64_Dyn);
  for (std::uint64_t entry = target.word_at(field_at(entries, at + word_size) + offsetof(r_debug, r_map));
       entry != 0 && names.size() < most_libraries; entry = target.word_at(entry + offsetof(link_map, l_next)))
    names.push_back(target.text_at(target.word_at(entry + offsetof(link_map, l_name)), longest_path));
  return names;
}

}  // namespace jeheap::detail
