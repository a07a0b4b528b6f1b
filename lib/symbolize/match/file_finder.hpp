#pragma once

#include <filesystem>
#include <functional>
#include <jeheap/symbolize.hpp>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "symbolize/elf/debug_files.hpp"
#include "symbolize/match/build_check.hpp"

namespace jeheap::detail {

/// Opens each file once, and again if it has changed. A file stays usable after it is replaced on disk.
class OpenFiles {
 public:
  ElfFile::Opened open(const std::filesystem::path& path);
  /// One that was opened earlier, or null.
  [[nodiscard]] ElfPtr with_build_id(const std::string& id) const;

 private:
  std::map<std::tuple<std::uint64_t, std::uint64_t, std::int64_t, std::int64_t>, ElfPtr> files_;
};

struct Choice {
  BuildCheck check;     ///< Of the best file found; its `file` is null if there was none.
  std::string problem;  ///< If there was none, why.
};

/// Decides which file is a module of one profile.
struct FileFinder {
  const SymbolizerOptions& options;
  const ProfileData& profile;
  const std::vector<ElfPtr>& given;
  const DebugFiles& debug_files;
  OpenFiles& open_files;
  /// Looks closer at a file that has no code to check, and may change its grade.
  std::function<void(const Module&, BuildCheck&)> examine;

  [[nodiscard]] Choice choose(const Module& module, const std::vector<ReturnAddress>& returns) const;

 private:
  [[nodiscard]] std::vector<std::filesystem::path> paths_for(const Module& module) const;
  [[nodiscard]] bool belongs_elsewhere(const ElfFile& file, const Module& module) const;
};

}  // namespace jeheap::detail
