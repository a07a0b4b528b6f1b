#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Names of the C library's functions, from the running process. The library's own symbols are seldom installed.
namespace jeheap::detail {

/// Nothing if the address is not the C library's. Otherwise its exported name without leading underscores, or empty.
std::optional<std::string_view> c_library_function_at(std::uint64_t address);

/// If the innermost frames are the C library's, the function that their caller called, as its source has it; otherwise
/// nothing. The stack itself does not say, since `fopen` and many others jump straight to a function with no name.
std::string c_library_call_in(std::span<const std::uint64_t> stack);

}  // namespace jeheap::detail
