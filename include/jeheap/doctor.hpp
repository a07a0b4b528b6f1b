#pragma once

#include <filesystem>
#include <jeheap/symbolize.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

// Part of `jeheap-symbolize`. For the calling process, `status()` is exact; this judges another program by its files.
namespace jeheap {
inline namespace v1 {

/// A program, and all that it would be started with.
struct ProgramSetup {
  std::filesystem::path program;  ///< The path of its ELF file.
  /// Every shared library that it loads, in any order.
  std::vector<std::filesystem::path> libraries = {};
  std::map<std::string, std::string> environment = {};  ///< Its variables, by name.
  std::filesystem::path working_directory = ".";        ///< Where jemalloc would write its dumps.
};

/// One thing that `diagnose` has checked.
struct Finding {
  /// A note limits what can be shown, and a problem prevents profiling.
  enum class Level { good, note, problem };

  Level level = Level::good;      ///< How much it matters.
  std::optional<ErrorCode> code;  ///< Set for a problem, as `status()` would give it.
  std::string message;            ///< With the remedy, if one is needed.
};

/// Whether the program would be profiled, and whether its frames could be named. It runs nothing. Throws `Error` if
/// the program is not an ELF file.
JEHEAP_API std::vector<Finding> diagnose(const ProgramSetup& setup, const SymbolizerOptions& symbols = {});

}  // namespace v1
}  // namespace jeheap
