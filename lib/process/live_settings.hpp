#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace jeheap::detail {

/// What a running process's memory says of how it is set up. Servers write over their environment, so that cannot say.
struct LiveSettings {
  std::vector<std::string> libraries;  ///< In the order in which the loader searches them.
  std::string configuration;           ///< Of its own jemalloc, or else the first, in the form of `MALLOC_CONF`.
};

/// It does not stop the process. Throws `Error` if that cannot be read, or has no jemalloc that we know.
LiveSettings read_live_settings(pid_t pid);

}  // namespace jeheap::detail
