#pragma once

#include <sys/types.h>
#include <jeheap/doctor.hpp>

// Judges a program by its files, without running it. The calls throw `Error` if it is not an ELF file.
namespace jeheap::detail {

/// Whether it would be profiled.
std::vector<Finding> diagnose_profiling(const ProgramSetup& setup);

/// That, and then whether its frames could be named.
std::vector<Finding> diagnose_program(const ProgramSetup& setup, const SymbolizerOptions& symbols);

/// The same for a running process, with the settings that it has now.
std::vector<Finding> diagnose_process(ProgramSetup setup, pid_t pid, const SymbolizerOptions& symbols);

}  // namespace jeheap::detail
