#pragma once

#include <memory>

#include "process/target.hpp"

namespace jeheap::detail {

/// A running process. Throws `Error` if it is not there or may not be read.
std::unique_ptr<Target> open_running(pid_t pid, std::string name);

/// This process. It cannot hold itself still, so what is read from it may be torn, and of its threads' registers only
/// the thread pointer is known.
std::unique_ptr<Target> open_self();

}  // namespace jeheap::detail
