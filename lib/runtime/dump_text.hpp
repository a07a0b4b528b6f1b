#pragma once

#include <jeheap/capture.hpp>
#include <string>

#include "formats/stack_profile.hpp"
#include "runtime/memory_file.hpp"

namespace jeheap::detail {

/// jemalloc's dump with our notes after it. Throws `Error`.
MemoryFile capture_dump(const CaptureOptions& options);

/// This process's memory map, pid and build ids, for stacks that come from no dump. It needs no jemalloc.
ProcessDescription describe_own_process();

}  // namespace jeheap::detail
