#pragma once

#include <fcntl.h>

#include <filesystem>
#include <string>
#include <string_view>

#include "base/files.hpp"

// `jeheap run` records in its next dump that it has failed to profile a process. Until there is one, an empty file
// beside the dumps says so, as even a full disk mostly has room for that.
namespace jeheap::detail {

constexpr std::string_view gap_mark_suffix = ".incomplete";

inline bool is_named_like_gap_mark(const std::filesystem::path& path) {
  return path.filename().native().starts_with("jeheap.") && path.native().ends_with(gap_mark_suffix);
}

/// `number` tells the marks in one directory apart. It returns the path even if the file cannot be made, as the caller
/// is already reporting a failure.
inline std::filesystem::path leave_gap_mark(const std::filesystem::path& directory, std::uint64_t number) {
  std::filesystem::path mark = directory / ("jeheap." + std::to_string(number) + std::string(gap_mark_suffix));
  const Descriptor made(open(mark.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  return mark;
}

}  // namespace jeheap::detail
