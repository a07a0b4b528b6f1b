#pragma once

#include "runtime/jemalloc.hpp"

namespace jeheap::detail {

/// Throws `Error`, with the text that `status()` gives, unless dumps can be taken.
Jemalloc require_profiling();

/// Whether the process, and threads that start from now on, are being sampled.
bool is_sampling(const Jemalloc& jemalloc);

}  // namespace jeheap::detail
