#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// Starts programs directly, never through a shell.
namespace jeheap::detail {

using Environment = std::map<std::string, std::string>;

Environment own_environment();
/// From `NAME=value` entries that each end in a NUL, as in /proc.
Environment parse_environment(std::string_view block);

/// Puts `first` before the variable's value, if it has one.
void prepend(Environment& environment, const std::string& name, std::string_view first, char separator);

/// As a shell would find it. Throws `Error` if there is none.
std::filesystem::path find_program(const std::string& name);

/// Runs a command on `input`, and returns its standard output. Throws `Error` if it cannot start or fails.
std::string filter_through(const std::vector<std::string>& command, const Environment& environment,
                           std::string_view input = {});

/// Runs a program with our streams, passes on the signals that we are sent, and returns its status as `waitpid` gives
/// it. Throws `Error` if it cannot start. `is_for_child` is asked about each signal first. Any other child that ends
/// meanwhile is cleared away, and passed to `on_other_end`.
int run_in_foreground(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                      const Environment& environment, const std::function<bool(int signal, pid_t child)>& is_for_child,
                      const std::function<void(pid_t)>& on_other_end);

}  // namespace jeheap::detail
