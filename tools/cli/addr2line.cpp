#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "commands.hpp"
#include "terminal.hpp"

namespace jeheap::tool {
namespace {

constexpr std::size_t largest_batch = 1U << 24U;

void answer(Symbolizer& symbolizer, std::string_view lines, const Arguments& arguments) {
  std::vector<std::uint64_t> addresses;
  // As in binutils, a line that is no address is answered as address 0. perf relies on that.
  for (std::string_view line : detail::Split(lines, '\n'))
    addresses.push_back(detail::to_number(detail::take_word(line), 16).value_or(0));
  const auto answers = symbolizer.lookup(arguments.executable, addresses);
  std::string text;
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    text += fmt::format("{:#018x}\n{}", addresses[i], answers[i].empty() ? "??\n??:0\n" : "");
    for (const SourceFrame& frame : answers[i]) {
      const std::string& name = arguments.demangle ? frame.demangled : frame.symbol;
      text += fmt::format("{}\n{}:{}\n", name.empty() ? "??" : detail::printable(name),
                          frame.file.empty() ? "??" : detail::printable(frame.file),
                          frame.line == 0 ? "?" : std::to_string(frame.line));
    }
    if (text.size() > 65536) print(std::exchange(text, {}));
  }
  print(text);
}

// Waits for input, then takes all that is ready, so that a file is one batch and a program gets each answer at once.
bool read_batch(std::string& pending) {
  std::array<char, 65536> chunk = {};
  for (pollfd input{STDIN_FILENO, POLLIN, 0};;) {
    const ssize_t got = read(STDIN_FILENO, chunk.data(), chunk.size());
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return false;
    pending.append(chunk.data(), static_cast<std::size_t>(got));
    if (pending.size() >= largest_batch || poll(&input, 1, 0) <= 0) return true;
  }
}

}  // namespace

int run_addr2line(const Arguments& arguments) {
  Symbolizer symbolizer(arguments.symbols);
  std::string pending;
  for (const std::string& address : arguments.inputs) pending += address + '\n';
  answer(symbolizer, std::exchange(pending, {}), arguments);
  if (!arguments.inputs.empty()) return 0;
  while (read_batch(pending)) {
    const std::size_t whole_lines = pending.rfind('\n') + 1;
    if (whole_lines == 0 && pending.size() >= largest_batch) {
      detail::fail(ErrorCode::too_large,
                   "standard input: a line is far too long. Give one hexadecimal address on each.");
    }
    answer(symbolizer, std::string_view(pending).substr(0, whole_lines), arguments);
    pending.erase(0, whole_lines);
  }
  answer(symbolizer, pending, arguments);
  return 0;
}

}  // namespace jeheap::tool
