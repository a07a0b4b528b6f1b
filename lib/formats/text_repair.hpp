#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// Undoes what terminals, editors, Windows shells and logs do to a dump. Line numbers stay as they were.
namespace jeheap::detail {

/// Where a dump's first line starts in the text, or npos.
std::size_t find_dump_start(std::string_view text);

/// The repaired text, or nothing if it needs no repair.
std::optional<std::string> repair_text(std::string_view text);

}  // namespace jeheap::detail
