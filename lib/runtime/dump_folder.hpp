#pragma once

#include <filesystem>
#include <jeheap/capture.hpp>
#include <mutex>
#include <optional>
#include <vector>
#include "runtime/dump_text.hpp"
#include "runtime/dump_writer.hpp"
#include "runtime/history.hpp"

namespace jeheap::detail {

struct FolderOptions {
  std::filesystem::path directory;
  std::string prefix = "jeheap";
  CaptureOptions capture = {};
  std::size_t keep_files = 0;    ///< 0 is no limit.
  std::uint64_t keep_bytes = 0;  ///< 0 is no limit.
  bool thin_history = false;
  AgeReader read_ages = nullptr;  ///< It must be set if `capture` asks for ages.
};

/// Takes this process's dumps, stores them, and deletes some of its own beyond the limits.
class DumpFolder {
 public:
  /// Throws `Error` if the directory cannot be written.
  explicit DumpFolder(FolderOptions options);

  /// From any thread. Returns the new file. Throws `Error`.
  std::filesystem::path write(Trigger trigger);
  /// Keeps this one file past the limits, until it is called again. An empty path keeps none.
  void spare(const std::filesystem::path& file);
  /// It is absolute.
  [[nodiscard]] const std::filesystem::path& directory() const { return options_.directory; }

 private:
  void keep_within_limits();

  FolderOptions options_;
  std::mutex mutex_;
  DumpWriter writer_;
  std::vector<WrittenFile> files_;
  std::vector<KeptDump> history_;  ///< One for each file.
  std::uint64_t bytes_ = 0;
  std::filesystem::path spared_;
  std::optional<WrittenFile> overdue_;  ///< That file, once the limits have called for its end.
};

}  // namespace jeheap::detail
