#pragma once

#include <deque>
#include <filesystem>
#include <jeheap/capture.hpp>
#include <mutex>
#include <optional>

#include "runtime/triggers.hpp"

namespace jeheap::detail {

struct FolderOptions {
  std::filesystem::path directory;
  std::string prefix = "jeheap";
  CaptureOptions capture = {};
  std::size_t keep_files = 0;    ///< 0 is no limit.
  std::uint64_t keep_bytes = 0;  ///< 0 is no limit.
  /// Each dump at a peak replaces the last such one, and the limits leave it alone.
  bool keep_one_peak = false;
};

/// Takes dumps, stores them as `<prefix>.<pid>.<sequence>.<kind>.heap`, and deletes its oldest beyond the limits.
///
/// Other writers may use the same directory, prefix and pid: another monitor, `jeheap run`, or another container. No
/// two of them get one sequence number, and none deletes a file that it did not write.
class DumpFolder {
 public:
  /// Throws `Error` if the directory cannot be written.
  explicit DumpFolder(FolderOptions options);

  /// From any thread. Returns the new file. Throws `Error`.
  std::filesystem::path write(Trigger trigger);

 private:
  struct File {
    std::filesystem::path path;
    std::uint64_t bytes;
    std::filesystem::file_time_type written;

    void remove() const;
  };

  [[nodiscard]] std::filesystem::path path_for(char kind) const;
  File store(std::string_view dump, char kind);
  void keep_within_limits(File newest);

  FolderOptions options_;
  std::mutex mutex_;
  std::uint64_t sequence_ = 0;
  std::deque<File> files_;
  std::uint64_t bytes_ = 0;
  std::optional<File> peak_;
};

}  // namespace jeheap::detail
