#pragma once

#include <cstdint>
#include <jeheap/doctor.hpp>

#include "subprocess.hpp"

// Both throw `Error`.
namespace jeheap::tool {

/// What a program would load if it were started with this environment. It is not run.
ProgramSetup setup_for_program(const std::filesystem::path& program, const Environment& environment);

ProgramSetup setup_of_process(std::uint64_t pid);

}  // namespace jeheap::tool
