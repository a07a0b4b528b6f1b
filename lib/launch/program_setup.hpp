#pragma once

#include <cstdint>
#include <jeheap/doctor.hpp>

#include "launch/subprocess.hpp"

namespace jeheap::detail {

/// What a program would load if it were started with this environment. It is not run.
ProgramSetup setup_for_program(const std::filesystem::path& program, const Environment& environment);

/// Throws `Error`.
ProgramSetup setup_of_process(std::uint64_t pid);

struct MachineCheck {
  Environment environment;  ///< Ours; if that does not ask for jemalloc, with what a profiled program needs.
  std::vector<Finding> findings;
};

/// Whether a program could be profiled here. This one stands in for any.
MachineCheck diagnose_machine();

/// The jemalloc in the tool's own prefix, as the portable archive has; or else the name of the system's.
std::filesystem::path default_jemalloc();

}  // namespace jeheap::detail
