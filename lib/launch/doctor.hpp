#pragma once

#include <jeheap/doctor.hpp>

// Judges a program by its files, without running it. Both calls throw `Error` if it is not an ELF file.
namespace jeheap::detail {

/// Whether it would be profiled.
std::vector<Finding> diagnose_profiling(const ProgramSetup& setup);

/// That, and then whether its frames could be named.
std::vector<Finding> diagnose_program(const ProgramSetup& setup, const SymbolizerOptions& symbols);

}  // namespace jeheap::detail
