#pragma once

#include <string>

#include "model/data.hpp"

namespace jeheap::detail {

/// A heap_v2 dump under a symbol section, as `jeprof --raw` writes. Throws `Error` for a diff.
std::string write_symbolized(const ProfileData& data);

/// `outer;inner value` lines, sorted.
std::string write_folded(const ProfileData& data, Metric metric);

}  // namespace jeheap::detail
