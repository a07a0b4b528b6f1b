#pragma once

#include <set>
#include <string_view>

#include "testing/tracking/stack_table.hpp"

// Live memory that the runtime or the test framework keeps for itself, and that a test cannot free. None of this
// applies to lost memory.
namespace jeheap::detail {

enum class StackKind : std::uint8_t {
  programs,
  false_alarm,
  inside_c_library,  ///< It is one of the C library's caches, if that also holds it.
  string_stream,     ///< It is output that the framework captures, if that holds it.
};

/// Finds the kind of those that are new. It reads the program's symbols, and its lines too if need be.
void judge_stacks(const std::set<StackRef>& stacks);
/// For a stack that has been judged.
StackKind kind_of(StackRef stack);

bool is_framework(std::string_view function);
bool is_frameworks_variable(std::string_view module, std::string_view name);

/// Whether the function is one through which a test framework, or a check, calls the user's code.
bool runs_user_code(std::string_view name);

}  // namespace jeheap::detail
