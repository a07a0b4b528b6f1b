#pragma once

#include <list>
#include <string>
#include <string_view>

#include "symbolize/elf/paged_section.hpp"

namespace jeheap::detail {

/// Gives a file's sections uncompressed, and owns the memory of those that it had to unpack.
class Unpacker {
 public:
  explicit Unpacker(ElfPtr file) : file_(std::move(file)) {}

  /// Such as `.debug_info`, also if stored as `.zdebug_info`. Empty if it is absent or damaged.
  std::string_view section(std::string_view name);

  [[nodiscard]] const ElfFile& file() const { return *file_; }
  [[nodiscard]] bool met_damage() const { return met_damage_; }

 private:
  ElfPtr file_;
  std::list<PagedSection> sections_;
  bool met_damage_ = false;
};

/// zlib's checksum, which `earlier` carries on.
std::uint32_t crc32_of(std::string_view bytes, std::uint32_t earlier = 0);

/// The ELF file inside `.gnu_debugdata`, which holds a symbol table; null if there is none.
ElfPtr open_mini_debug_info(const ElfFile& file);

}  // namespace jeheap::detail
