#pragma once

#include <filesystem>
#include <jeheap/capture.hpp>
#include <mutex>
#include <optional>
#include <vector>
#include "runtime/history.hpp"

namespace jeheap::detail {

struct FolderOptions {
  std::filesystem::path directory;
  std::string prefix = "jeheap";
  CaptureOptions capture = {};
  std::size_t keep_files = 0;    ///< 0 is no limit.
  std::uint64_t keep_bytes = 0;  ///< 0 is no limit.
  bool thin_history = false;
};

/// Takes dumps, stores them as `<prefix>.<pid>.<sequence>.<kind>.heap`, and deletes some beyond the limits.
///
/// Other writers may use the same directory, prefix and pid: another monitor, `jeheap run`, or another container. No
/// two of them get one sequence number, and none deletes a file that it did not write.
class DumpFolder {
 public:
  /// Throws `Error` if the directory cannot be written.
  explicit DumpFolder(FolderOptions options);

  /// From any thread. Returns the new file. Throws `Error`.
  std::filesystem::path write(Trigger trigger);
  /// Takes a dump at a peak, and returns the bytes that its samples stand for. Unless those are under `at_least`, it
  /// replaces the last such dump. The limits leave it alone.
  double replace_peak(double at_least = 0);

 private:
  struct File {
    std::filesystem::path path;
    std::uint64_t bytes;
    std::filesystem::file_time_type written;

    void remove() const;
  };

  [[nodiscard]] std::filesystem::path path_for(char kind) const;
  [[nodiscard]] CaptureOptions labelled(Trigger trigger) const;
  File store(std::string_view dump, char kind);
  void keep_within_limits();

  FolderOptions options_;
  std::mutex mutex_;
  std::uint64_t sequence_ = 0;
  std::vector<File> files_;
  std::vector<KeptDump> history_;  ///< One for each file.
  std::uint64_t bytes_ = 0;
  std::optional<File> peak_;
};

}  // namespace jeheap::detail
