#pragma once

#include <cstdint>
#include <jeheap/doctor.hpp>

#include "subprocess.hpp"

namespace jeheap::tool {

/// What a program would load if it were started with this environment. It is not run.
ProgramSetup setup_for_program(const std::filesystem::path& program, const Environment& environment);

/// Throws `Error`.
ProgramSetup setup_of_process(std::uint64_t pid);

/// Whether this machine's loader would start it, and so could preload a library.
bool is_dynamic(const std::filesystem::path& program);

}  // namespace jeheap::tool
