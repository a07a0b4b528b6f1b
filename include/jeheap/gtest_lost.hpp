#pragma once

// As <jeheap/gtest.hpp>, but a GoogleTest test fails only for memory that nothing points to any more.

#include <jeheap/gtest.hpp>

namespace jeheap::detail {
inline const bool gtest_wants_only_lost = prefer_only_lost();
}  // namespace jeheap::detail
