#pragma once

#include "model/data.hpp"
#include "symbolize/elf/elf_file.hpp"

// Whether a file is the build of a module that wrote a dump. Names from any other build would be wrong without looking
// so. The evidence, strongest first, is a build id; that each of the dump's return addresses follows a call instruction
// in the file; and that the file's code would be mapped with the size that the module had.
namespace jeheap::detail {

class NameSource;

/// One of a module's locations that wants a name, with what might excuse it for following no call.
struct ReturnAddress {
  LocationId location = {};
  std::uint64_t offset = 0;
  /// Its callee is the code that signal handlers return to, so a signal stopped the function here.
  bool interrupted = false;
  /// Its callee is in no file. On Arm that may be the same code, which the kernel supplies there.
  bool calls_unmapped_code = false;
  /// It only ends stacks, where coroutines and the like put addresses that no call made.
  bool outermost = false;
};

struct BuildCheck {
  /// `unverified` means that nothing speaks against the file, but only its size speaks for it.
  enum class Grade : std::uint8_t { wrong, unverified, verified };

  ElfPtr file;
  Grade grade = Grade::wrong;
  std::string evidence;  ///< Why it is wrong; or, if verified, why some of its addresses are left out.
  /// For each return address, the link-time address to look up, which is inside its call; 0 if it must not be named.
  std::vector<std::uint64_t> addresses;

  [[nodiscard]] std::vector<std::uint64_t> addresses_to_name() const {
    std::vector<std::uint64_t> wanted = addresses;
    std::erase(wanted, 0);
    return wanted;
  }
};

/// With `trust`, a wrong file's addresses are filled in all the same.
BuildCheck check_build(const Module& module, const std::vector<ReturnAddress>& returns, const ElfPtr& file, bool trust);

/// Grades an unverified debug file again. It has no code, but optimised functions list their calls in it, and every
/// address must be in some function. `source` reads that file.
void check_debug_file(NameSource& source, BuildCheck& check);

/// Whether the file's code would be mapped with the size that the module had.
bool has_layout_of(const Module& module, const ElfFile& file);

}  // namespace jeheap::detail
