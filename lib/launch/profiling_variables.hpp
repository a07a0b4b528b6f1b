#pragma once

#include "launch/program_traits.hpp"
#include "launch/subprocess.hpp"
#include "runtime/run_settings.hpp"

namespace jeheap::detail {

/// What `run` puts in the environment of its command, and of each program that is started under it.
struct ProfilingVariables {
  /// Adds them, or takes them out for a program that cannot bear them. It changes nothing the second time. Returns why
  /// the program will not be profiled, with the remedy, or nothing.
  std::string apply(const ProgramTraits& program, Environment& environment) const;
  void withdraw(Environment& environment) const;

  RunSettings settings;
  std::vector<std::string> preloaded;        ///< Our library and jemalloc, as `LD_PRELOAD` names them.
  std::vector<std::string> library_folders;  ///< For those whose paths have blanks, at which the loader splits.
  JemallocBuild jemalloc;
  std::optional<long> sample_bits;
  bool count_freed = false;
};

}  // namespace jeheap::detail
