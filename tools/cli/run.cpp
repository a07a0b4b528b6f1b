#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/perf_map_files.hpp"
#include "commands.hpp"
#include "launch/collector.hpp"
#include "launch/launch.hpp"
#include "launch/script_runtimes.hpp"
#include "output_guard.hpp"
#include "run_summary.hpp"
#include "terminal.hpp"

namespace jeheap::tool {

using namespace detail;

namespace {

namespace fs = std::filesystem;

std::set<fs::path> files_in(const fs::path& directory, const std::set<fs::path>& except = {}) {
  std::set<fs::path> files;
  for (const fs::path& path : list_directory(directory)) {
    if (!except.contains(path)) files.insert(path);
  }
  return files;
}

void prepare_directory(const fs::path& directory, const Arguments& arguments) {
  std::error_code checked_below;
  fs::create_directories(directory, checked_below);
  try_writing(directory / "jeheap.heap", 0);
  refuse_to_replace_evidence(arguments.output, false);
  if (!arguments.output.empty()) try_writing(arguments.output, 0);
}

// The command must be started even if nobody reads this.
void print_opening(const Launch& launch, const std::string& ask_for_dump) {
  const BlockedSignals fatal({SIGPIPE, SIGXFSZ});
  print_warnings(launch.warnings);
  if (launch.cause.empty()) print_note("for a dump of every process at any time, run: " + ask_for_dump);
  fatal.discard_pending();
}

// A shell goes on with its loop unless the command itself died of the interrupt.
void end_by_interrupt() {
  std::signal(SIGINT, SIG_DFL);
  std::raise(SIGINT);
}

}  // namespace

int run_program(const Arguments& arguments) {
  const fs::path name = fs::path(arguments.inputs[0]).filename();
  const fs::path directory =
      arguments.run_directory.empty() ? fmt::format("jeheap-{}-{}", name.string(), getpid()) : arguments.run_directory;
  fs::path program;
  try {
    program = find_program(arguments.inputs[0]);
  } catch (const Error& error) {
    print_error(error.what());
    return exit_not_found;
  }
  if (access(program.c_str(), X_OK) != 0) {
    const int error = errno;
    print_error(fmt::format("{}: cannot run: {}. Check the path and its mode.", program.string(), errno_text(error)));
    return error == ENOENT ? exit_not_found : exit_cannot_run;
  }
  LaunchOptions options = arguments.launch;
  options.count_freed =
      arguments.query.metric == Metric::alloc_space || arguments.query.metric == Metric::alloc_objects;
  const Launch launch = plan_launch(program, fs::absolute(directory), arguments.inputs, options);
  prepare_directory(directory, arguments);
  const bool asks_for_maps = launch.runtime != Runtime::none;
  const std::set<fs::path> earlier = files_in(directory);
  const std::set<fs::path> earlier_here = asks_for_maps ? files_in(".") : std::set<fs::path>();

  Collector collector(launch, [](const std::string& warning) { print_warnings({warning}); });
  const std::string ask_for_dump = dump_command(launch.variables.settings, collector.pid());
  print_opening(launch, ask_for_dump);

  int status = 0;
  try {
    const auto is_for_command = [&](int signal, pid_t command) {
      return static_cast<std::uint64_t>(signal) != launch.variables.settings.signal ||
             collector.is_signal_for_command(command);
    };
    status = run_in_foreground(program, launch.command, launch.environment, is_for_command,
                               [&](pid_t child) { collector.note_end_of(child); });
  } catch (const Error& error) {
    print_error(error.what());
    status = W_EXITCODE(exit_cannot_run, 0);
  }
  // A summary that nobody reads must not cost the page or the exit code, and nor must a late request for a dump.
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
  if (launch.variables.settings.signal != SIGINT)
    std::signal(static_cast<int>(launch.variables.settings.signal), SIG_IGN);
  const RunEnd end = collector.finish();
  if (WIFSIGNALED(status))
    print_note(
        fmt::format("{} was ended by signal {} ({}).", name.string(), WTERMSIG(status), strsignal(WTERMSIG(status))));
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV && launch.runtime == Runtime::python) {
    print_note(
        "the trampolines that name Python's functions make each call take room on the stack, so deep recursion can "
        "cause that. If it does not happen without jeheap, pass --runtime none.");
  }

  const std::set<fs::path> written = files_in(directory, earlier);
  if (asks_for_maps) {
    const std::set<fs::path> new_here = files_in(".", earlier_here);
    for (const fs::path& file : written) {
      if (is_named_like_perf_map(file)) clear_up_after(file, new_here);
    }
  }
  if (written.empty() && arguments.run_directory.empty()) rmdir(directory.c_str());
  int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  try {
    summarize_run({written.begin(), written.end()}, directory, end, arguments);
  } catch (const Error& error) {
    print_error(error.what());
    if (code == 0 && !arguments.output.empty()) code = exit_bad_input;  // the page that was asked for is missing
  }
  if (const auto& running = end.facts.children; !running.empty()) {
    print_note(fmt::format(
        "{} (pid {}){} still running. Dumps go on coming; read them with `jeheap trend {}`, and for one now, run: {}",
        running.begin()->second, running.begin()->first,
        running.size() > 1 ? fmt::format(" and {} more are", running.size() - 1) : " is", directory.string(),
        ask_for_dump));
  }
  if (std::ranges::any_of(earlier, [](const fs::path& file) { return file.extension() == ".heap"; }))
    print_warnings(
        {directory.string() + " had dumps already. The summary leaves them out, but other commands will not."});
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) end_by_interrupt();
  return code;
}

}  // namespace jeheap::tool
