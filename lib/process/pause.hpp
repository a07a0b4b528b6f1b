#pragma once

#include "process/target.hpp"

namespace jeheap::detail {

/// Stops all threads of a process, does the work on a thread of its own, lets them go, and returns how long that took.
/// Nothing is written to the process, and no signal is taken from it. If we are killed, the kernel lets it go.
///
/// Throws `Error`, which starts with `name`, if it cannot be stopped within the limit. What the work throws is passed
/// on.
Seconds pause_process(pid_t pid, std::string_view name, Seconds limit, const ThreadWork& work);

/// Throws the `Error` for a failed attempt to read or trace a process, with the remedy that applies on this machine.
[[noreturn]] void fail_to_reach(pid_t pid, std::string_view name, int error);

}  // namespace jeheap::detail
