#include <sys/wait.h>
#include <unistd.h>

#include <set>

#include "base/fail.hpp"
#include "base/perf_map_files.hpp"
#include "commands.hpp"
#include "launch.hpp"
#include "run_summary.hpp"
#include "terminal.hpp"

namespace jeheap::tool {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> files_in(const fs::path& directory) {
  std::set<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    files.insert(entry->path());
  }
  return files;
}

void prepare_directory(const fs::path& directory, const Arguments& arguments) {
  std::error_code checked_below;
  fs::create_directories(directory, checked_below);
  detail::try_writing(directory / "jeheap.heap", 0);
  if (!arguments.output.empty()) detail::try_writing(arguments.output, 0);
}

// The runtimes never delete their maps. Those that this run asked for have a copy.
void remove_original_map(const fs::path& copy) {
  std::error_code ignored;
  const std::string pid = copy.stem().string().substr(std::string_view("perf-").size());
  const fs::path original = detail::perf_map_path(detail::to_number(pid).value_or(0));
  const bool copied_whole = fs::file_size(copy, ignored) >= fs::file_size(original, ignored);
  if (copied_whole && !fs::exists("/proc/" + pid, ignored) && !fs::equivalent(copy, original, ignored))
    fs::remove(original, ignored);
}

}  // namespace

int run_program(const Arguments& arguments) {
  const fs::path name = fs::path(arguments.inputs[0]).filename();
  const fs::path directory =
      arguments.run.directory.empty() ? fmt::format("jeheap-{}-{}", name.string(), getpid()) : arguments.run.directory;
  fs::path program;
  try {
    program = find_program(arguments.inputs[0]);
  } catch (const Error& error) {
    print_error(error.what());
    return exit_not_found;
  }
  if (access(program.c_str(), X_OK) != 0) {
    const int error = errno;
    print_error(
        fmt::format("{}: cannot run: {}. Check the path and its mode.", program.string(), detail::errno_text(error)));
    return error == ENOENT ? exit_not_found : exit_cannot_run;
  }
  const Launch launch = plan_launch(program, fs::absolute(directory), arguments);
  prepare_directory(directory, arguments);
  const std::set<fs::path> earlier = files_in(directory);
  print_warnings(launch.warnings);

  int status = 0;
  try {
    status = run_in_foreground(program, launch.command, launch.environment);
  } catch (const Error& error) {
    print_error(error.what());
    status = W_EXITCODE(exit_cannot_run, 0);
  }
  if (WIFSIGNALED(status))
    print_note(
        fmt::format("{} was ended by signal {} ({}).", name.string(), WTERMSIG(status), strsignal(WTERMSIG(status))));

  std::vector<fs::path> written;
  for (const fs::path& file : files_in(directory)) {
    if (earlier.contains(file)) continue;
    written.push_back(file);
    if (launch.asks_for_maps && detail::is_named_like_perf_map(file)) remove_original_map(file);
  }
  if (written.empty() && arguments.run.directory.empty()) rmdir(directory.c_str());
  int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  try {
    summarize_run(written, directory, launch, arguments);
  } catch (const Error& error) {
    print_error(error.what());
    if (code == 0 && !arguments.output.empty()) code = exit_bad_input;  // the page that was asked for is missing
  }
  return code;
}

}  // namespace jeheap::tool
