#pragma once

// As <jeheap/catch2.hpp>, but a Catch2 test case fails only for memory that nothing points to any more.

#include <jeheap/catch2.hpp>

namespace jeheap::detail {
inline const bool catch2_wants_only_lost = prefer_only_lost();
}  // namespace jeheap::detail
