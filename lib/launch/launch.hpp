#pragma once

#include <optional>
#include "launch/dump_store.hpp"
#include "launch/profiling_variables.hpp"

namespace jeheap::detail {

/// A language whose functions can be named in stacks.
enum class Runtime { none, python, node, java };

struct LaunchOptions {
  std::uint64_t every_ms = RunSettings().every_ms;
  DumpLimits limits;
  std::optional<int> signal;     ///< By default, one that the program's runtime does not use.
  std::optional<double> sample;  ///< The mean bytes between samples.
  std::filesystem::path jemalloc;
  std::optional<Runtime> runtime;  ///< By default, judged by the command.
  bool log = false;
  bool count_freed = false;  ///< Record the `alloc_` metrics too.
};

/// How `run` starts its command.
struct Launch {
  std::vector<std::string> command;
  Environment environment;
  ProfilingVariables variables;
  DumpLimits limits;
  std::vector<std::string> warnings;  ///< Above all, why the program cannot be profiled.
  std::string cause;                  ///< Why the command itself cannot be profiled, or nothing.
  Runtime runtime = Runtime::none;
};

/// Judges what a file would run, which for a script is its interpreter. The loader is asked for its libraries only with
/// an `environment`, since that may run code of the program's choosing. A file that is no program has no traits.
ProgramTraits judge_command(const std::filesystem::path& file, uid_t user, const Environment* environment);

/// Throws `Error` if there is no jemalloc that can profile, or no preload library.
Launch plan_launch(const std::filesystem::path& program, const std::filesystem::path& directory,
                   const std::vector<std::string>& command, const LaunchOptions& run);

}  // namespace jeheap::detail
