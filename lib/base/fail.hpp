#pragma once

#include <fmt/format.h>

#include <jeheap/error.hpp>
#include <string>
#include <system_error>
#include <utility>

#include "base/option_names.hpp"

namespace jeheap::detail {

template <typename... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

inline std::string errno_text(int number) { return std::generic_category().message(number); }

}  // namespace jeheap::detail
