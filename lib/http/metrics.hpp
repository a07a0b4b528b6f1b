#pragma once

#include <jeheap/profile.hpp>
#include <string>

namespace jeheap::detail {

/// One snapshot in Prometheus's text format. However large the heap, the number of series is bounded.
std::string to_metrics(const Profile& snapshot);

}  // namespace jeheap::detail
