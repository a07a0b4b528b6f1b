#pragma once

#include <jeheap/capture.hpp>
#include <string_view>

namespace jeheap::detail {

/// Writes a dump without allocating, for a process that has run out of memory. It has jemalloc's own text, and those of
/// our notes that can be made on the stack. `trigger` may be empty. Returns errno, or 0.
int write_last_dump(const char* path, const CaptureOptions& options, std::string_view trigger = {}) noexcept;

/// `dump`, for a path that its caller did not have to allocate.
void dump_to_file(const char* path, const CaptureOptions& options);

}  // namespace jeheap::detail
