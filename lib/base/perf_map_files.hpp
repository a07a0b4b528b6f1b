#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>

#include "base/files.hpp"

namespace jeheap::detail {

/// As much of a process's perf map as it had written at some moment.
struct MapPrefix {
  std::uint64_t pid = 0;
  std::uint64_t bytes = 0;
};

/// Runtimes write their maps to /tmp, whatever TMPDIR says.
std::filesystem::path perf_map_path(std::uint64_t pid, const std::filesystem::path& directory = "/tmp");

bool is_named_like_perf_map(const std::filesystem::path& path);

struct FoundMap {
  Descriptor file;
  std::string refusal;  ///< Set if there is such a file, and it is not to be trusted.
};

/// Anyone may put a file in /tmp, so this opens only a regular file of ours, root's or `other_owner`'s.
FoundMap open_trusted_map(const std::filesystem::path& path, uid_t other_owner = 0);

}  // namespace jeheap::detail
