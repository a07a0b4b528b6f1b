#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace jeheap::detail {

/// A file that we wrote, and so may delete.
struct WrittenFile {
  /// Call it as soon as the file is whole.
  explicit WrittenFile(std::filesystem::path file);
  void remove() const;

  std::filesystem::path path;
  std::uint64_t bytes = 0;
  std::filesystem::file_time_type written;
};

/// Stores one process's dumps as `<prefix>.<pid>.<sequence>.<kind>.heap`.
///
/// Other writers may use the same directory, prefix and pid: another monitor, `jeheap run`, or another container. No
/// two of them get one sequence number.
struct DumpWriter {
  /// `kind` is a trigger's. Throws `Error`.
  WrittenFile store(std::string_view dump, char kind);

  std::filesystem::path directory;
  std::string prefix;
  std::uint64_t pid = 0;
  std::uint64_t sequence = 0;  ///< The next to try.
};

}  // namespace jeheap::detail
