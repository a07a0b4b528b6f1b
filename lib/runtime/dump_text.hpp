#pragma once

#include <jeheap/capture.hpp>
#include <string>

#include "formats/stack_profile.hpp"
#include "runtime/memory_file.hpp"

namespace jeheap::detail {

/// Whether a dump also records the process's children and mappings, which only a series has a use for.
enum class Survey : bool { no, yes };

/// jemalloc's dump with our notes after it. Throws `Error`.
MemoryFile capture_dump(const CaptureOptions& options, Survey survey = Survey::no);

/// The live bytes that such a dump's samples stand for.
double profiled_bytes(std::string_view dump);

/// This process's memory map, pid and build ids, for stacks that come from no dump. It needs no jemalloc.
ProcessDescription describe_own_process();

}  // namespace jeheap::detail
