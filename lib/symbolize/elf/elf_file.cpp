#include "symbolize/elf/elf_file.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <tuple>
#include <utility>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "symbolize/elf/byte_reader.hpp"

namespace jeheap::detail {
namespace {

std::string_view string_at(std::string_view table, std::uint64_t offset) { return ByteReader(table, offset).string(); }

bool is_function(const GElf_Sym& symbol) {
  return GELF_ST_TYPE(symbol.st_info) == STT_FUNC || GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
}

std::string read_build_id(Elf_Data* notes) {
  GElf_Nhdr note;
  std::size_t name = 0;
  std::size_t description = 0;
  for (std::size_t at = 0; notes != nullptr && (at = gelf_getnote(notes, at, &note, &name, &description)) != 0;) {
    const std::string_view bytes(static_cast<const char*>(notes->d_buf), notes->d_size);
    if (note.n_type == NT_GNU_BUILD_ID && bytes.substr(name, 3) == "GNU")
      return to_hex(bytes.substr(description, note.n_descsz));
  }
  return {};
}

// DWARF 5's .debug_sup. The file that holds the shared entries has one too, with the same checksum.
ElfFile::Link read_supplement(const ElfFile::Section* section, bool of_shared_file) {
  ByteReader reader(section != nullptr ? section->bytes : "", 2);
  if ((reader.byte() != 0) != of_shared_file) return {};
  const std::string_view name = reader.string();
  return {std::string(name), std::string(reader.take(reader.leb128()))};
}

}  // namespace

ElfFile::Opened ElfFile::open(const std::filesystem::path& path) {
  struct stat status = {};
  if (::stat(path.c_str(), &status) != 0)
    return {nullptr, errno == EACCES ? "cannot be read (" + errno_text(errno) + ")" : ""};
  if (!S_ISREG(status.st_mode)) return {nullptr, "is not a regular file"};
  Descriptor descriptor = open_regular(path);
  if (!descriptor || ::fstat(descriptor.get(), &status) != 0)
    return {nullptr, "cannot be read (" + errno_text(errno) + ")"};

  Pages image = Pages::of_file(descriptor.get(), static_cast<std::size_t>(status.st_size));
  if (status.st_size > 0 && image.size() == 0 && errno == ENOMEM)
    return {nullptr, "does not fit in the address space that is left (raise ulimit -v)"};
  return from_memory(std::move(image), path, std::move(descriptor));
}

ElfFile::Opened ElfFile::from_memory(Pages image, const std::filesystem::path& path, Descriptor descriptor) {
  auto file = std::make_shared<ElfFile>();
  file->path = path;
  file->modified = modification_time(descriptor.get()).value_or(Time());
  file->image_ = std::move(image);
  file->descriptor_ = std::move(descriptor);
  std::string problem = file->read_headers();
  return {problem.empty() ? std::move(file) : nullptr, std::move(problem)};
}

std::string ElfFile::read_headers() {
  constexpr const char* damaged = "is a damaged or truncated ELF file";
  if (!bytes().starts_with(ELFMAG)) return "is not an ELF file";
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  elf_.reset(elf_memory(image_.data(), image_.size()));
  std::size_t segments = 0;
  if (!elf_ || gelf_getehdr(elf_.get(), &header) == nullptr || elf_getphdrnum(elf_.get(), &segments) != 0)
    return damaged;
  if (header.e_shoff > image_.size() ||
      std::uint64_t{header.e_shnum} * header.e_shentsize > image_.size() - header.e_shoff)
    return damaged;

  has_code = true;
  std::size_t names_index = 0;
  const std::string_view names = elf_getshdrstrndx(elf_.get(), &names_index) == 0 ? content(names_index) : "";
  for (Elf_Scn* scn = elf_nextscn(elf_.get(), nullptr); scn != nullptr; scn = elf_nextscn(elf_.get(), scn)) {
    GElf_Shdr shdr;
    if (gelf_getshdr(scn, &shdr) == nullptr) return damaged;
    if (shdr.sh_type == SHT_NOBITS && (shdr.sh_flags & SHF_EXECINSTR) != 0) has_code = false;
    const std::string_view stored = content(elf_ndxscn(scn));
    if (stored.empty()) continue;
    sections_.push_back({string_at(names, shdr.sh_name), stored, (shdr.sh_flags & SHF_COMPRESSED) != 0, shdr.sh_addr});
    read_section(scn, shdr);
  }
  if (build_id.empty()) build_id = to_hex(read_supplement(section(".debug_sup"), true).check);

  bool first_load = true;
  for (std::size_t i = 0; i < segments; ++i) {
    GElf_Phdr segment;
    if (gelf_getphdr(elf_.get(), static_cast<int>(i), &segment) == nullptr) return damaged;
    is_program = is_program || header.e_type == ET_EXEC || (segment.p_type == PT_INTERP && soname.empty());
    if (segment.p_type != PT_LOAD) continue;
    if (std::exchange(first_load, false)) image_start = segment.p_vaddr - segment.p_offset;
    if ((segment.p_flags & PF_X) == 0) continue;
    if (has_code && (segment.p_offset > image_.size() || segment.p_filesz > image_.size() - segment.p_offset))
      return damaged;
    code_segments.push_back(segment);
  }
  return {};
}

std::string_view ElfFile::content(std::size_t section_index) const {
  GElf_Shdr shdr;
  if (gelf_getshdr(elf_getscn(elf_.get(), section_index), &shdr) == nullptr || shdr.sh_type == SHT_NOBITS) return {};
  ByteReader reader(bytes(), shdr.sh_offset);
  const std::string_view stored = reader.take(shdr.sh_size);
  return reader.failed() ? std::string_view() : stored;
}

void ElfFile::read_section(Elf_Scn* scn, const GElf_Shdr& shdr) {
  if (shdr.sh_type == SHT_NOTE && build_id.empty()) build_id = read_build_id(elf_getdata(scn, nullptr));
  if (shdr.sh_type == SHT_SYMTAB || shdr.sh_type == SHT_DYNSYM) {
    if (Elf_Data* symbols = elf_getdata(scn, nullptr))
      symbol_tables_.push_back({symbols, content(shdr.sh_link), shdr.sh_type == SHT_DYNSYM});
  }
  if (shdr.sh_type == SHT_RELA && (shdr.sh_flags & SHF_ALLOC) != 0) relocations_.push_back(elf_getdata(scn, nullptr));
  if (shdr.sh_type != SHT_DYNAMIC) return;
  Elf_Data* entries = elf_getdata(scn, nullptr);
  GElf_Dyn entry;
  for (int i = 0; gelf_getdyn(entries, i, &entry) != nullptr; ++i) {
    if (entry.d_tag == DT_SONAME) soname = string_at(content(shdr.sh_link), entry.d_un.d_val);
    if (entry.d_tag == DT_NEEDED) needed.emplace_back(string_at(content(shdr.sh_link), entry.d_un.d_val));
    if (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE) != 0) is_program = true;
  }
}

const ElfFile::Section* ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

ElfFile::Link ElfFile::debug_link() const {
  const Section* link = section(".gnu_debuglink");
  if (link == nullptr || link->bytes.size() < 8) return {};
  return {std::string(file_name(string_at(link->bytes, 0))), std::string(link->bytes.substr(link->bytes.size() - 4))};
}

ElfFile::Link ElfFile::alternate_link() const {
  const Section* link = section(".gnu_debugaltlink");
  if (link == nullptr) return read_supplement(section(".debug_sup"), false);
  ByteReader reader(link->bytes);
  const std::string_view name = reader.string();
  return {std::string(name), std::string(reader.rest())};
}

std::string_view ElfFile::code_from(std::uint64_t address) const {
  for (const GElf_Phdr& segment : code_segments) {
    const std::uint64_t into = address - segment.p_vaddr;
    if (has_code && into < segment.p_filesz) return bytes().substr(segment.p_offset + into, segment.p_filesz - into);
  }
  return {};
}

std::string_view ElfFile::code_before(std::uint64_t address) const {
  for (const GElf_Phdr& segment : code_segments) {
    const std::uint64_t into = address - segment.p_vaddr;
    if (has_code && into <= segment.p_filesz) return bytes().substr(segment.p_offset, into);
  }
  return {};
}

template <typename Use>
void ElfFile::for_each_symbol(Use use) const {
  for (const SymbolTable& table : symbol_tables_) {
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table.symbols, i, &symbol) != nullptr; ++i) {
      if (header.e_machine == EM_ARM && is_function(symbol))
        symbol.st_value &= ~std::uint64_t{1};  // the mark of Thumb code
      if (symbol.st_shndx != SHN_UNDEF) use(symbol, table.names);
    }
  }
}

void ElfFile::find_symbols(std::span<const std::uint64_t> addresses, std::span<std::string_view> names) const {
  // One pass over the symbols needs no sorted copy of them. Of aliases, the tightest and most public wins.
  using Rank = std::tuple<std::uint64_t, std::size_t, bool, std::string_view>;
  std::vector<Rank> best(addresses.size());
  for_each_symbol([&](const GElf_Sym& symbol, std::string_view strings) {
    if (!is_function(symbol)) return;
    for (auto at = std::ranges::lower_bound(addresses, symbol.st_value);
         at != addresses.end() && *at - symbol.st_value < symbol.st_size; ++at) {
      std::string_view name = string_at(strings, symbol.st_name);
      name = name.substr(0, name.find('@'));
      const Rank rank{symbol.st_size, name.find_first_not_of('_'), GELF_ST_BIND(symbol.st_info) == STB_LOCAL, name};
      Rank& known = best[static_cast<std::size_t>(at - addresses.begin())];
      if (!name.empty() && (std::get<0>(known) == 0 || rank < known)) known = rank;
    }
  });
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = std::get<std::string_view>(best[i]);
  }
}

void ElfFile::list_variables(std::vector<Variable>& variables) const {
  for_each_symbol([&](const GElf_Sym& symbol, std::string_view strings) {
    const bool is_local = GELF_ST_TYPE(symbol.st_info) == STT_TLS;
    if (symbol.st_size == 0 || (!is_local && GELF_ST_TYPE(symbol.st_info) != STT_OBJECT)) return;
    const std::string_view name = string_at(strings, symbol.st_name);
    variables.push_back(
        {{symbol.st_value, symbol.st_value + symbol.st_size}, name.substr(0, name.find('@')), is_local});
  });
}

Range ElfFile::function_around(std::uint64_t address) const {
  Range extent;
  for_each_symbol([&](const GElf_Sym& symbol, std::string_view /*strings*/) {
    if (is_function(symbol) && address - symbol.st_value < symbol.st_size)
      extent = {symbol.st_value, symbol.st_value + symbol.st_size};
  });
  return extent;
}

std::optional<std::uint64_t> ElfFile::address_of(std::string_view name) const {
  std::optional<std::uint64_t> found;
  for_each_symbol([&](const GElf_Sym& symbol, std::string_view strings) {
    const std::string_view rest = strings.substr(std::min<std::size_t>(symbol.st_name, strings.size()));
    if (rest.starts_with(name) && string_at(rest, 0) == name &&
        (GELF_ST_BIND(symbol.st_info) != STB_LOCAL || is_program))
      found = symbol.st_value;
  });
  return found;
}

std::string_view ElfFile::import_at(std::uint64_t slot) const {
  const auto table = std::ranges::find_if(symbol_tables_, &SymbolTable::dynamic);
  for (Elf_Data* entries : relocations_) {
    GElf_Rela entry;
    GElf_Sym symbol;
    for (int i = 0; table != symbol_tables_.end() && gelf_getrela(entries, i, &entry) != nullptr; ++i) {
      if (entry.r_offset != slot ||
          gelf_getsym(table->symbols, static_cast<int>(GELF_R_SYM(entry.r_info)), &symbol) == nullptr)
        continue;
      return string_at(table->names, symbol.st_name);
    }
  }
  return {};
}

bool ElfFile::is_intact() const { return !descriptor_ || modification_time(descriptor_.get()) == modified; }

void ElfFile::release(std::string_view part) const {
  constexpr std::size_t page = 65536;  // a multiple of every page size
  const auto offset = static_cast<std::size_t>(part.data() - image_.data());
  const std::size_t start = (offset + page - 1) / page * page;
  const std::size_t end = (offset + part.size()) / page * page;
  if (descriptor_ && start < end) ::madvise(image_.data() + start, end - start, MADV_DONTNEED);
}

}  // namespace jeheap::detail
