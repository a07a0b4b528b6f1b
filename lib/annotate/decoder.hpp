#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "symbolize/elf/elf_file.hpp"

namespace jeheap::detail {

struct Decoded {
  std::uint64_t address = 0;
  std::size_t size = 0;
  std::string text;
  std::uint64_t target = 0;  ///< Of a direct call.
};

/// The instructions from `start` up to `end`; x86 cannot be decoded backwards. Empty for another processor. Throws
/// `Error` if Capstone is not installed.
std::vector<Decoded> decode(const ElfFile& file, std::uint64_t start, std::uint64_t end);

}  // namespace jeheap::detail
