#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

// Which of a folder's files are worth reading, judged by their names and their first bytes.
namespace jeheap::detail {

/// Whether the name promises a profile, so that a failure to read the file is an error.
bool is_named_like_profile(std::string_view name);

/// Whether the file is of a kind that often sits beside dumps and deserves no remark: a core, a program, an allocation
/// log, a perf map or a hidden file. `start` is its first bytes.
bool is_companion(const std::filesystem::path& path, std::string_view start);

/// Whether these are the first bytes of a tar or zip archive, or of a file packed with zstd, xz or bzip2.
bool looks_packed(std::string_view start);
/// The same for a file, which may be gzipped as well.
bool needs_unpacker(const std::filesystem::path& path);

/// The name without `.gz` or `.zst`, which a packed copy shares with its original.
std::string_view unpacked_name(std::string_view name);

/// Whether a quick look finds a file that is named like one, at any depth.
bool seems_to_hold_profiles(const std::filesystem::path& directory);

/// What is directly inside a directory. Each list is sorted.
struct Listing {
  /// Throws `Error` if it cannot be listed.
  explicit Listing(const std::filesystem::path& directory);

  std::vector<std::filesystem::path> files;        ///< Without companions and second copies.
  std::vector<std::filesystem::path> directories;  ///< Links come last.
};

}  // namespace jeheap::detail
