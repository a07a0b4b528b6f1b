#pragma once

#include <string>
#include <string_view>

// Each makes any bytes into plain text of its format.
namespace jeheap::detail {

/// For the content or an attribute of HTML or SVG.
std::string escape_markup(std::string_view text);

/// For the inside of a quoted DOT label.
std::string escape_dot(std::string_view text);

}  // namespace jeheap::detail
