#include "terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace jeheap::tool {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool wants_color(int descriptor) { return is_terminal(descriptor) && environment("NO_COLOR").empty(); }

std::size_t width_of(int descriptor) {
  winsize size = {};
  if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col != 0) return size.ws_col;
  return detail::to_number(environment("COLUMNS")).value_or(isatty(descriptor) != 0 ? 80 : 0);
}

void print_tagged(std::string_view tag, std::string_view color, std::string_view message) {
  const std::string styled =
      wants_color(STDERR_FILENO) ? fmt::format("\x1b[{}m{}\x1b[0m", color, tag) : std::string(tag);
  print_plain_error(fmt::format("jeheap: {}{}\n", styled, detail::printable(message)));
}

}  // namespace

bool is_terminal(int descriptor) { return isatty(descriptor) != 0 && environment("TERM") != "dumb"; }

TextOptions text_options(int descriptor) { return {.width = width_of(descriptor), .color = wants_color(descriptor)}; }

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    detail::fail(ErrorCode::io, "standard output: cannot write: {}.", detail::errno_text(errno));
  }
}

void print_plain_error(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void print_note(std::string_view note) { print_tagged("", "0", note); }

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) print_tagged("warning: ", "33", warning);
}

void print_error(std::string_view message) { print_tagged("error: ", "1;31", message); }

Progress::Progress() {
  // If this thread took a Ctrl-Z, it would suspend us while we have a process stopped.
  const detail::BlockedSignals leave_signals_to_the_others;
  if (is_terminal(STDERR_FILENO)) thread_ = std::jthread([this](const std::stop_token& stop) { draw_until(stop); });
}

void Progress::set(std::string status) {
  const std::lock_guard lock(mutex_);
  status_ = std::move(status);
}

void Progress::draw_until(const std::stop_token& stop) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  const auto is_done = [&] { return stop.stop_requested(); };
  if (wake_.wait_for(lock, stop, 1s, is_done)) return;
  while (!is_done()) {
    const std::string line = fmt::format("jeheap: {}s: {}", (std::chrono::steady_clock::now() - start) / 1s, status_);
    // A terminal may block, and whoever sets the status may have a process stopped meanwhile.
    lock.unlock();
    print_plain_error("\r\x1b[K" + detail::printable(line.substr(0, width_of(STDERR_FILENO) - 1)));
    lock.lock();
    wake_.wait_for(lock, stop, 200ms, is_done);
  }
  print_plain_error("\r\x1b[K");
}

}  // namespace jeheap::tool
