#pragma once

#include <string_view>
#include <vector>

// LeakSanitizer's form of suppressions.
namespace jeheap::detail {

bool matches(std::string_view pattern, std::string_view text);

/// The patterns in a file's content. Throws `Error`, naming `name`.
std::vector<std::string_view> read_suppressions(std::string_view rest, std::string_view name);

}  // namespace jeheap::detail
