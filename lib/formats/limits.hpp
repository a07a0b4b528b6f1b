#pragma once

#include <fmt/core.h>

#include <jeheap/io.hpp>
#include <string>

namespace jeheap::detail {

inline std::string too_deep(const LoadOptions& limits) {
  return fmt::format("a stack has more than the limit of {} frames. If it really is a profile, raise --max-depth.",
                     limits.max_depth);
}

}  // namespace jeheap::detail
