#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>

#include <jeheap/profile.hpp>

#include "launch/launch.hpp"

namespace jeheap::detail {

/// What really runs a command: the program itself, or the one in a script's first line.
struct Interpreter {
  std::filesystem::path file;
  std::string name;  ///< The command's own if that names a runtime, as a version manager's wrapper does.
};
Interpreter interpreter_of(const std::filesystem::path& program);

Runtime runtime_of(std::string_view name);

/// Has the launch's runtime write a perf map and keep frames that can be walked. `direct` says that the command is the
/// runtime itself, which takes flags; otherwise only the environment reaches it. The user's own settings win.
void ask_for_script_frames(bool direct, Launch& launch);

/// Once a process is gone, removes what that made its runtime leave: the perf map that this is a copy of, and Node's
/// logs among the files that are new in the working directory.
void clear_up_after(const std::filesystem::path& map_copy, const std::set<std::filesystem::path>& new_files);

/// Why a profile of a runtime lacks frames of its scripts, and the remedy; empty for any other profile.
std::string explain_missing_script_frames(const Profile& profile);

}  // namespace jeheap::detail
