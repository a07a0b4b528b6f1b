#pragma once

// As <jeheap/doctest.hpp>, but a doctest test case fails only for memory that nothing points to any more.

#include <jeheap/doctest.hpp>

namespace jeheap::detail {
inline const bool doctest_wants_only_lost = prefer_only_lost();
}  // namespace jeheap::detail
