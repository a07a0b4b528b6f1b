#include "launch/script_runtimes.hpp"

#include <fmt/ranges.h>
#include <jeheap/top.hpp>

#include <array>

#include "base/files.hpp"
#include "base/option_names.hpp"
#include "base/perf_map_files.hpp"
#include "base/text.hpp"
#include "runtime/stack_walk.hpp"

namespace jeheap::detail {

namespace fs = std::filesystem;

namespace {

// Anything more was asked for by the user, as with --prof.
bool is_bare_node_log(const fs::path& file) {
  const std::optional<std::string> start = read_start(file, 1U << 20U);
  if (!start) return false;
  for (std::string_view line : Split(std::string_view(*start).substr(0, start->rfind('\n') + 1), '\n')) {
    const std::string_view event = take_until(line, ',');
    if (event != "new" && event != "delete" && !event.starts_with("heap-") && !event.starts_with("v8-")) return false;
  }
  return true;
}

void ask_node_for_frames(Launch& launch) {
  const std::string words = fmt::format("{} {}", fmt::join(launch.command, " "), launch.environment["NODE_OPTIONS"]);
  bool profiles_cpu = false;
  for (const std::string_view word : Split(words, ' '))
    profiles_cpu = profiles_cpu || word == "--prof" || word == "--cpu-prof";
  // With native frames for the interpreter, Node 18's CPU profiler takes a lock in its signal handler, and can hang.
  if (profiles_cpu) {
    launch.warnings.emplace_back(
        "Node's CPU profiler can hang if interpreted functions are named, so they are not, and their memory may be "
        "charged to a caller. For all names, run it without --prof and --cpu-prof.");
  }
  // Not as flags, which a worker that is given process.execArgv would refuse.
  prepend(launch.environment, "NODE_OPTIONS",
          profiles_cpu ? "--perf-basic-prof" : "--perf-basic-prof --interpreted-frames-native-stack", ' ');
}

}  // namespace

void clear_up_after(const fs::path& map_copy, const std::set<fs::path>& new_files) {
  const std::string pid = map_copy.stem().string().substr(std::string_view("perf-").size());
  if (fs::exists("/proc/" + pid, no_throw())) return;
  const fs::path original = perf_map_path(to_number(pid).value_or(0));
  const bool copied_whole = fs::file_size(map_copy, no_throw()) >= fs::file_size(original, no_throw());
  if (copied_whole && !fs::equivalent(map_copy, original, no_throw())) fs::remove(original, no_throw());
  for (const fs::path& file : new_files) {
    const std::string name = file.filename();
    if (name.starts_with("isolate-") && name.ends_with('-' + pid + "-v8.log") && is_bare_node_log(file))
      fs::remove(file, no_throw());
  }
}

Interpreter interpreter_of(const fs::path& program) {
  Interpreter found{program, program.filename()};
  const std::string start = read_start(program, 256).value_or("");
  std::string_view text = start;
  if (!consume(text, "#!")) return found;
  std::string_view line = take_until(text, '\n');
  std::string_view word = take_word(line);
  found.file = word;
  if (file_name(word) == "env") {
    for (word = take_word(line); word.starts_with('-') || contains(word, "=");) word = take_word(line);
  }
  if (runtime_of(found.name) == Runtime::none) found.name = file_name(word);
  return found;
}

Runtime runtime_of(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_first_of("0123456789"));
  if (stem == "python") return Runtime::python;
  return stem == "node" || stem == "nodejs" ? Runtime::node : stem == "java" ? Runtime::java : Runtime::none;
}

void ask_for_script_frames(bool direct, Launch& launch) {
  const Runtime runtime = launch.runtime;
  if (runtime == Runtime::python) {
    launch.environment.emplace("PYTHONPERFSUPPORT", "1");
    // Its own pools would hide small objects. In a build that needs them, the guest takes this back.
    launch.environment.emplace("PYTHONMALLOC", "malloc");
  }
  if (runtime == Runtime::node) ask_node_for_frames(launch);
  if (runtime == Runtime::java) {
    std::vector<std::string> flags = {"-XX:+IgnoreUnrecognizedVMOptions", "-XX:+PreserveFramePointer"};
    // Where the guest cannot name methods as it samples, the JVM's own map must do, and freed code would lend its name.
    if (!has_stack_walk() || !launch.variables.jemalloc.has_hook)
      flags.insert(flags.end(), {"-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-XX:-MethodFlushing"});
    if (direct)
      launch.command.insert(launch.command.begin() + 1, flags.begin(), flags.end());
    else
      prepend(launch.environment, "JAVA_TOOL_OPTIONS", fmt::format("{}", fmt::join(flags, " ")), ' ');
  }
}

std::string explain_missing_script_frames(const Profile& profile) {
  std::string program(file_name(profile.program()));
  for (const ModuleInfo& module : profile.modules()) {
    if (file_name(module.path).starts_with("libpython")) program = file_name(module.path).substr(3);
  }
  const Runtime runtime = runtime_of(program);
  if (runtime == Runtime::none) return {};
  const NamePredicate is_script = [](std::string_view name) {
    return name.starts_with("py::") || name.starts_with("JS:") || name.starts_with("java::");
  };
  if (top(profile, {.limit = 1, .keep_std = true, .focus = is_script}).total.value > 0) {
    return runtime == Runtime::java ? "a compiled method's row includes the methods that were inlined into it. The "
                                      "JVM's flag -XX:-Inline parts them, at a cost in speed."
                                    : "";
  }
  if (profile.empty()) return {};

  std::string_view version = program;
  if (consume(version, "python3.") && to_number(take_until(version, '.')).value_or(99) < 12)
    return fmt::format("{} shows native frames only. Python functions can be named from Python 3.12 on.", program);
  return fmt::format(
      "no sample of {} has a script's frame. If another program starts it, pass {}; if it holds little, lower {}.",
      program, option("LaunchOptions::runtime"), option("LaunchOptions::sample"));
}

}  // namespace jeheap::detail
