#pragma once

#include <optional>

#include "launch/subprocess.hpp"
#include "runtime/run_settings.hpp"

namespace jeheap::detail {

/// A language whose functions can be named in stacks.
enum class Runtime { none, python, node, java };

struct LaunchOptions {
  RunSettings settings;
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
  std::vector<std::string> warnings;  ///< Above all, why the program cannot be profiled.
  bool profiled = true;
  bool asks_for_maps = false;
};

/// Throws `Error` if there is no jemalloc that can profile, or no preload library.
Launch plan_launch(const std::filesystem::path& program, const std::filesystem::path& directory,
                   const std::vector<std::string>& command, const LaunchOptions& run);

}  // namespace jeheap::detail
