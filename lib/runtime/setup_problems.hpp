#pragma once

#include <jeheap/error.hpp>
#include <string>
#include <string_view>

namespace jeheap::detail {

/// The environment variable that a jemalloc with this prefix reads.
std::string configuration_variable(std::string_view prefix);

/// The cause and the remedy for a set-up that cannot be profiled. Statuses, errors and the doctor all use this text.
std::string explain_setup(ErrorCode problem, std::string_view prefix);

/// What a prefixed jemalloc's profile leaves out.
std::string explain_prefix(std::string_view prefix);

}  // namespace jeheap::detail
