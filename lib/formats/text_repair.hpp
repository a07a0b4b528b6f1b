#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Undoes what terminals, editors, Windows shells and logs do to a dump. Line numbers stay as they were.
namespace jeheap::detail {

/// Where a dump's first line starts in the text, or npos.
std::size_t find_dump_start(std::string_view text);

/// Returns the text with one kind of damage undone, or nothing if it sees none of that kind. It goes by looks, and so
/// could harm a clean dump: use it only on text that cannot be read as it stands.
using TextRepair = std::optional<std::string> (*)(std::string_view text);

/// In the order in which to try them, from the outermost damage inwards.
std::span<const TextRepair> text_repairs();

/// Those of them that suit any text.
std::span<const TextRepair> encoding_repairs();

}  // namespace jeheap::detail
