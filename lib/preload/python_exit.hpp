#pragma once

#include <span>

namespace jeheap::detail {

/// If the program is CPython, has it call `action` after the script, but before it frees the script's objects.
void before_python_finalizes(std::span<char* const> arguments, void (*action)());

}  // namespace jeheap::detail
