#pragma once

#include <jeheap/capture.hpp>
#include <string>

#include "runtime/memory_file.hpp"

namespace jeheap::detail {

/// jemalloc's dump with our notes after it. Throws `Error`.
MemoryFile capture_dump(const CaptureOptions& options);

/// With the label `trigger`, which says why it was taken.
MemoryFile capture_triggered(CaptureOptions options, std::string_view trigger);

/// The end of a dump of this process, for stacks from elsewhere: its memory map and our notes. It needs no jemalloc.
std::string describe_address_space();

}  // namespace jeheap::detail
