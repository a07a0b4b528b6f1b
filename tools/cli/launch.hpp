#pragma once

#include "arguments.hpp"
#include "subprocess.hpp"

namespace jeheap::tool {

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
                   const Arguments& arguments);

}  // namespace jeheap::tool
