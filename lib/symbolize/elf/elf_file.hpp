#pragma once

#include <gelf.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <optional>
#include "base/files.hpp"
#include "base/pages.hpp"
#include "base/range.hpp"

namespace jeheap::detail {

/// A mapped ELF file with its headers read. Once open it may be used from several threads.
class ElfFile {
 public:
  struct Opened {
    std::shared_ptr<const ElfFile> file;
    std::string problem;  ///< Why there is no file; empty if nothing is at the path.
  };
  struct Section {
    std::string_view name;
    std::string_view bytes;  ///< As stored, so perhaps compressed.
    bool compressed = false;
    std::uint64_t address = 0;
  };
  struct Link {
    std::string name;
    std::string check;  ///< A debuglink's CRC, or an alternate file's build id, as stored.
  };

  struct Variable {
    Range extent;  ///< For a thread-local one, in the module's thread-local storage.
    std::string_view symbol;
    bool is_thread_local = false;
  };

  static Opened open(const std::filesystem::path& path);
  /// `descriptor` is that of the file which the image maps, if there is one.
  static Opened from_memory(Pages image, const std::filesystem::path& path, Descriptor descriptor = {});

  /// Null if it is absent or has no content.
  [[nodiscard]] const Section* section(std::string_view name) const;
  [[nodiscard]] bool has_dwarf() const {
    return section(".debug_info") != nullptr || section(".zdebug_info") != nullptr;
  }
  [[nodiscard]] bool has_symtab() const { return section(".symtab") != nullptr; }
  [[nodiscard]] Link debug_link() const;
  [[nodiscard]] Link alternate_link() const;

  /// The bytes of executable segments from `address` on, and up to it; empty if it is in none.
  [[nodiscard]] std::string_view code_from(std::uint64_t address) const;
  [[nodiscard]] std::string_view code_before(std::uint64_t address) const;

  /// For each of the sorted addresses that has no name yet, the sized function symbol that holds it.
  void find_symbols(std::span<const std::uint64_t> addresses, std::span<std::string_view> names) const;

  /// Appends the sized symbols of data.
  void list_variables(std::vector<Variable>& variables) const;

  /// Of the function symbol that holds the address; empty if there is none.
  [[nodiscard]] Range function_around(std::uint64_t address) const;
  /// The symbol whose address the loader stores in this slot, or nothing.
  [[nodiscard]] std::string_view import_at(std::uint64_t slot) const;
  /// Whether it has a definition of the symbol, exported or not.
  [[nodiscard]] bool defines(std::string_view name) const { return address_of(name).has_value(); }
  [[nodiscard]] std::optional<std::uint64_t> address_of(std::string_view name) const;
  [[nodiscard]] std::string_view read_only_data() const {
    return section(".rodata") != nullptr ? section(".rodata")->bytes : "";
  }

  /// False once the file has been written to, which changes or removes what is mapped here.
  [[nodiscard]] bool is_intact() const;

  /// Drops a part of the file from resident memory, once it has been read.
  void release(std::string_view part) const;
  [[nodiscard]] std::string_view bytes() const { return image_.view(); }

  std::filesystem::path path;
  Time modified;
  std::string build_id;  ///< In hexadecimal. A supplementary file's checksum stands for one.
  std::string soname;
  std::vector<std::string> needed;  ///< The libraries that it names, in order.
  GElf_Ehdr header = {};
  std::vector<GElf_Phdr> code_segments;
  std::uint64_t image_start = 0;  ///< The address of the file's first byte.
  bool has_code = false;          ///< False for a debug file.
  bool is_program = false;

 private:
  struct SymbolTable {
    Elf_Data* symbols;
    std::string_view names;
    bool dynamic;
  };

  /// Calls `use(symbol, names)` for each symbol of each table.
  template <typename Use>
  void for_each_symbol(Use use) const;

  std::string read_headers();
  void read_section(Elf_Scn* scn, const GElf_Shdr& shdr);
  [[nodiscard]] std::string_view content(std::size_t section_index) const;

  Descriptor descriptor_;  ///< None for an image in memory.
  Pages image_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::vector<Section> sections_;
  std::vector<SymbolTable> symbol_tables_;
  std::vector<Elf_Data*> relocations_;
};

using ElfPtr = std::shared_ptr<const ElfFile>;

}  // namespace jeheap::detail
