#pragma once

#include <filesystem>
#include <string_view>

// `jeheap run` records in its next dump that it has failed to profile a process. Until there is one, an empty file
// beside the dumps says so, as even a full disk mostly has room for that.
namespace jeheap::detail {

constexpr std::string_view gap_mark_suffix = ".incomplete";

inline bool is_named_like_gap_mark(const std::filesystem::path& path) {
  return path.filename().native().starts_with("jeheap.") && path.native().ends_with(gap_mark_suffix);
}

}  // namespace jeheap::detail
