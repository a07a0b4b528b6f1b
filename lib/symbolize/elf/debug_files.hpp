#pragma once

#include <atomic>
#include <filesystem>
#include <jeheap/symbolize.hpp>
#include <string>
#include <vector>

#include "symbolize/dwarf/split_units.hpp"
#include "symbolize/elf/elf_file.hpp"

namespace jeheap::detail {

/// Finds the files that hold a binary's debug information, and checks each by build id or CRC.
class DebugFiles {
 public:
  /// `given` are the files that the user named. Both must outlive it.
  DebugFiles(const SymbolizerOptions& options, const std::vector<ElfPtr>& given);

  /// The file with the binary's DWARF, which may be the binary; else one with its symbol table; else null. `home` is
  /// where the profiled process had the binary. `problem` says why a file that was found is not used.
  ElfPtr debug_file(const ElfPtr& binary, const std::filesystem::path& home, std::string& problem) const;
  /// The file with this build id, preferring its debug file; or null.
  [[nodiscard]] ElfPtr by_build_id(const std::string& id) const;
  /// The file that dwz moved shared entries to, or null.
  [[nodiscard]] ElfPtr alternate_file(const ElfFile& debug) const;
  [[nodiscard]] SplitUnits::Places split_places(const ElfFile& binary, const ElfFile& debug,
                                                const std::filesystem::path& home) const;

  /// Also looks among the debug files of the system with this root.
  void add_system(const std::filesystem::path& root);

  /// Whether a debuginfod server would have been asked, had its client library been installed.
  [[nodiscard]] bool lacks_client() const { return lacks_client_; }

 private:
  [[nodiscard]] std::vector<std::filesystem::path> build_id_paths(const std::string& id) const;
  [[nodiscard]] std::vector<std::filesystem::path> name_paths(const ElfFile& binary,
                                                              const std::filesystem::path& home) const;
  [[nodiscard]] ElfPtr download(const std::string& id, const char* function) const;

  const SymbolizerOptions& options_;
  const std::vector<ElfPtr>& given_;
  std::vector<std::filesystem::path> roots_;
  mutable std::atomic<bool> lacks_client_ = false;
};

/// Whether `candidate` is the binary again, or its debug file.
bool is_same_build(const ElfFile& binary, const ElfFile& candidate);

}  // namespace jeheap::detail
