#pragma once

namespace jeheap::detail {

/// If the program is CPython, has it call `action` after the script, but before it frees the script's objects.
void before_python_finalizes(void (*action)());

}  // namespace jeheap::detail
