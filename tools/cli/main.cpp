#include <csignal>
#include <exception>
#include <new>

#include "arguments.hpp"
#include "flag_names.hpp"
#include "jeprof/session.hpp"
#include "terminal.hpp"

int main(int argc, char** argv) {
  using namespace jeheap::tool;
  jeheap::detail::renamed_options = flag_names;
  std::signal(SIGCHLD, SIG_DFL);  // if it came ignored, no child's status could be had
  try {
    const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
    if (argc > 0 && std::filesystem::path(argv[0]).filename() == "jeprof") return jeheap::jeprof::run(words);
    if (!words.empty() && words[0] == "jeprof") return jeheap::jeprof::run({words.begin() + 1, words.end()});
    const auto parsed = parse_arguments(words);
    const auto* arguments = std::get_if<Arguments>(&parsed);
    return arguments != nullptr ? arguments->command(*arguments) : std::get<int>(parsed);
  } catch (const std::bad_alloc&) {
    print_error(
        "out of memory. Raise ulimit -v if it is set, or try fewer or smaller inputs, files in place of a pipe, or "
        "--jobs 1.");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return exit_bad_input;
}
