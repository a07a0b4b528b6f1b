#pragma once

#include <jeheap/capture.hpp>
#include <string>

#include "formats/stack_profile.hpp"
#include "runtime/memory_file.hpp"

namespace jeheap::detail {

/// Whether a dump also records the process's children and mappings, which only a series has a use for.
enum class Survey : bool { no, yes };

/// Reads the ages of this process's samples. It lives in lib/process, which builds on this module.
using AgeReader = MeasuredAges (*)();

/// Whether new allocations reach a dump, also those of threads that start from now on.
bool is_sampling(const Jemalloc& jemalloc);

/// jemalloc's dump with our notes after it. Throws `Error`.
MemoryFile capture_dump(const CaptureOptions& options, AgeReader read_ages, Survey survey = Survey::no);

/// Mends the stacks of a fresh dump, and returns the notes that only this process can give. `sampling` is whether it
/// was on, as `is_sampling` says. Throws `Error`.
DumpNotes finish_dump(MemoryFile& dump, const Jemalloc& jemalloc, bool sampling, MeasuredAges ages = {});

/// This process's memory map, pid and build ids, for stacks that come from no dump. It needs no jemalloc.
ProcessDescription describe_own_process();

}  // namespace jeheap::detail
