#pragma once

#include <cstddef>
#include <span>

// What the guest does if its host is CPython. In any other program these calls do nothing.
namespace jeheap::detail {

struct PythonEvents {
  void (*before_finalizing)();   ///< After the script, but before the interpreter frees the script's objects.
  void (*on_recursion_error)();  ///< When one ends a script that runs through trampolines.
};

/// Call it before the interpreter starts.
void join_python(std::span<char* const> arguments, PythonEvents events);

/// Before the host starts a thread. Returns the least size for its stack, or 0.
std::size_t before_python_thread();

}  // namespace jeheap::detail
