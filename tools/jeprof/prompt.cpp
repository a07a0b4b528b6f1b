#include <editline/readline.h>
#include <unistd.h>

#include <iostream>
#include <memory>
#include <optional>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/pattern.hpp"
#include "cli/terminal.hpp"
#include "session.hpp"

namespace jeheap::jeprof {

using namespace detail;

namespace {

constexpr std::string_view help = R"(Commands:
  top[N] [--cum] [FOCUS] [-IGNORE]...   the first N rows, 10 by default; `text` shows all
  list RE, disasm RE, weblist RE        the source or instructions of matching routines
  gv, evince, web [FOCUS] [-IGNORE]...  the call graph, in a viewer
  callgrind [FILE]                      write a callgrind file, or open it in kcachegrind
  help, quit
A command also takes --functions, --lines, --addresses or --files.
)";

std::optional<std::string> read_command() {
  if (isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0) {
    const std::unique_ptr<char, FreeDeleter> line(readline("(jeprof) "));
    if (line && *line != '\0') add_history(line.get());
    return line ? std::optional<std::string>(line.get()) : std::nullopt;
  }
  tool::print_plain_error("(jeprof) ");
  std::string line;
  return std::getline(std::cin, line) ? std::optional(line) : std::nullopt;
}

// Applies a command's flags and `-ignore` patterns, and returns its one other word.
std::string apply_words(std::string_view words, Options& options) {
  const std::map<std::string_view, Grain> grains = {{"--functions", Grain::functions},
                                                    {"--lines", Grain::lines},
                                                    {"--addresses", Grain::addresses},
                                                    {"--files", Grain::files}};
  std::string operand;
  for (std::string_view word = take_word(words); !word.empty(); word = take_word(words)) {
    if (word == "--cum" || word == "-cum")
      options.cumulative = true;
    else if (grains.contains(word))
      options.grain = grains.at(word);
    else if (consume(word, "-"))
      options.ignore = tool::either(options.ignore, tool::compile_pattern(word));
    else
      operand = word;
  }
  return operand;
}

void obey(Session session, std::string_view command, std::string_view words) {
  const std::string operand = apply_words(words, session.options);
  if (command == "list" || command == "disasm") {
    show(session, command, operand);
  } else if (command == "weblist") {
    std::vector<std::string> warnings;
    open_in_viewer(
        {}, routines(session.profile, session.options, tool::compile_pattern(operand), true, session.symbols, warnings),
        ".txt");
    tool::print_warnings(warnings);
  } else if (command == "callgrind") {
    if (operand.empty())
      open_in_viewer({"kcachegrind"}, callgrind(session.profile, session.options), ".callgrind");
    else
      write_atomically(operand, callgrind(session.profile, session.options));
  } else {
    if (!operand.empty()) session.options.focus = tool::compile_pattern(operand);
    if (std::string_view count = command; consume(count, "top") && (count.empty() || to_number(count))) {
      tool::print(text(session.profile, session.options, to_number(count).value_or(10)));
    } else if (command == "text" || command == "gv" || command == "evince" || command == "web") {
      show(session, command, {});
    } else {
      tool::print_plain_error(command == "help" ? help : "Unknown command: try 'help'.\n");
    }
  }
}

}  // namespace

void run_prompt(const Session& session) {
  tool::print_plain_error("Welcome to jeprof!  For help, type 'help'.\n");
  while (const std::optional<std::string> line = read_command()) {
    std::string_view words = *line;
    const std::string_view command = take_word(words);
    if (command == "quit" || command == "exit") return;
    try {
      if (!command.empty()) obey(session, command, words);
    } catch (const Error& error) {
      tool::print_error(error.what());
    }
  }
}

}  // namespace jeheap::jeprof
