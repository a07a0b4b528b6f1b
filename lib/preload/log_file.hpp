#pragma once

#include <optional>

#include "base/clock.hpp"
#include "runtime/run_settings.hpp"

namespace jeheap::detail {

/// Has jemalloc log each sampled object that is freed.
void start_log(const RunSettings& settings);

/// Writes this process's log, and returns whether it did. A forked child's also has its parent's earlier objects, so
/// it says when the fork was. Throws `Error`.
bool finish_log(const RunSettings& settings, std::optional<Time> forked_at, bool even_if_empty);

}  // namespace jeheap::detail
