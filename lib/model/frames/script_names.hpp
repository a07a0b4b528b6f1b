#pragma once

#include <string>
#include <string_view>

#include "model/data.hpp"

// How CPython, V8 and the JVM name generated code, and which of it is the user's own.
namespace jeheap::detail {

struct ScriptFunction {
  std::string name;  ///< The same for every compiled form of one function.
  std::string full_name;
  std::string file;
};

/// From the name in a perf map. That of an unknown runtime is kept as it is.
ScriptFunction read_script_name(std::string_view entry);

/// Whether `read_script_name` gave this name to a Python, JavaScript or Java function.
bool is_script_function(std::string_view name);
/// Such a function's name without its parameters, or the directory that its package is installed in.
std::string short_script_name(std::string_view full_name);
/// By its short name, whether such a function is in its language's standard library.
bool is_standard_script_function(std::string_view name);
bool is_interpreter_module(const Module& module);

}  // namespace jeheap::detail
