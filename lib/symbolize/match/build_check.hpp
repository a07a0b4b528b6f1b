#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/data.hpp"
#include "symbolize/elf/elf_file.hpp"

namespace jeheap::detail {

/// One of a module's locations that wants a name.
struct ReturnAddress {
  LocationId location = {};
  std::uint64_t offset = 0;
  bool interrupted = false;  ///< A signal may have stopped the code here, and then no call precedes it.
  bool outermost = false;    ///< It only ends stacks, where coroutines and the like put addresses that no call made.
};

/// How well a file fits the module that a dump names.
struct BuildCheck {
  enum class Grade : std::uint8_t { wrong, unverified, verified };

  ElfPtr file;
  Grade grade = Grade::wrong;
  std::string evidence;  ///< Why it is wrong; or, if verified, why some of its addresses are left out.
  /// For each returned_to, the link-time address to look up, which is inside its call; 0 if it must not be named.
  std::vector<std::uint64_t> addresses;
};

/// With `trust`, a wrong file's addresses are filled in all the same.
BuildCheck check_build(const Module& module, const std::vector<ReturnAddress>& returns, const ElfPtr& file, bool trust);

/// Whether the file's code would be mapped with the size that the module had.
bool has_layout_of(const Module& module, const ElfFile& file);

}  // namespace jeheap::detail
