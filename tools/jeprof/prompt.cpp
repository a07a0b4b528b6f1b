#include <editline/readline.h>
#include <unistd.h>

#include <iostream>
#include <memory>
#include <optional>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/output_guard.hpp"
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

struct Request {
  std::string operand;
  std::string ignore;
};

// Applies a command's flags, and returns its `-ignore` patterns and its one other word.
Request read_words(std::string_view words, Options& options) {
  Request request;
  for (std::string_view word = take_word(words); !word.empty(); word = take_word(words)) {
    if (word == "--cum" || word == "-cum")
      options.cumulative = true;
    else if (word.starts_with("--") && grains().contains(word.substr(2)))
      options.grain = grains().at(word.substr(2));
    else if (consume(word, "-"))
      (request.ignore += request.ignore.empty() ? "" : "|") += word;
    else
      request.operand = word;
  }
  return request;
}

void narrow(Session& session, const std::string& focus, const std::string& ignore) {
  tool::print(total_line(session.profile, session.options));
  if (!focus.empty()) {
    session.options.focus = tool::compile_pattern(focus);
    tool::print("After focusing on '" + printable(focus) + "': " + share_kept(session.profile, session.options) + '\n');
  }
  if (!ignore.empty()) {
    session.options.ignore = tool::either(session.options.ignore, tool::compile_pattern(ignore));
    tool::print("After ignoring '" + printable(ignore) + "': " + share_kept(session.profile, session.options) + '\n');
  }
}

void obey(Session session, std::string_view command, std::string_view words) {
  const auto [operand, ignore] = read_words(words, session.options);
  std::string_view count = command;
  if (command == "text" || (consume(count, "top") && (count.empty() || to_number(count)))) {
    narrow(session, operand, ignore);
    tool::print(text(session.profile, session.options, command == "text" ? 0 : to_number(count).value_or(10)));
  } else if (command == "gv" || command == "evince" || command == "web") {
    narrow(session, operand, ignore);
    show(session, command, {});
  } else if (command == "list" || command == "disasm" || command == "weblist") {
    narrow(session, {}, ignore);
    show(session, command, operand);
  } else if (command == "callgrind") {
    for (const std::string& input : session.inputs) tool::refuse_to_overwrite(input, operand);
    const std::string content = callgrind(session.profile, session.options);
    if (operand.empty())
      open_in_viewer({"kcachegrind"}, content, ".callgrind");
    else
      write_atomically(operand, content);
  } else {
    tool::print_plain_error(command == "help" ? help : "Unknown command: try 'help'.\n");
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
