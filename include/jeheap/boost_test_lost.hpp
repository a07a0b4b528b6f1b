#pragma once

// As <jeheap/boost_test.hpp>, but a Boost.Test case fails only for memory that nothing points to any more.

#include <jeheap/boost_test.hpp>

namespace jeheap::detail {
inline const bool boost_test_wants_only_lost = prefer_only_lost();
}  // namespace jeheap::detail
