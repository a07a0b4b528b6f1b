#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "cli/pattern.hpp"
#include "cli/terminal.hpp"
#include "launch/subprocess.hpp"
#include "session.hpp"

namespace jeheap::jeprof {
namespace {

using detail::fail;

std::string browser() {
  if (const std::string chosen = detail::own_environment()["BROWSER"]; !chosen.empty()) return chosen;
  for (const char* path : {"/etc/alternatives/gnome-www-browser", "/etc/alternatives/x-www-browser"}) {
    if (access(path, X_OK) == 0) return path;
  }
  return "xdg-open";
}

bool show_graph(const Session& session, std::string_view mode) {
  const std::string_view format = mode == "dot"                  ? ""
                                  : mode == "web"                ? "svg"
                                  : mode == "evince"             ? "pdf"
                                  : mode == "gv" || mode == "ps" ? "ps2"
                                                                 : mode;
  const Drawing drawing = graph(session.profile, session.options, format);
  tool::print_plain_error(drawing.note);
  if (drawing.dot.empty()) return false;
  const std::string picture = format.empty() ? drawing.dot
                                             : detail::filter_through({"dot", fmt::format("-T{}", format)},
                                                                      detail::own_environment(), drawing.dot);
  if (mode == "web")
    open_in_viewer({}, picture, ".svg");
  else if (mode == "evince")
    open_in_viewer({"evince"}, picture, ".pdf");
  else if (mode == "gv")
    open_in_viewer({"gv", "--scale=" + (session.scale.empty() ? "0" : session.scale)}, picture, ".ps");
  else
    tool::print(picture);
  return true;
}

int run_flags(const Flags& flags) {
  if (flags.has("help") || flags.has("version")) {
    tool::print(flags.has("help") ? usage() : "jeprof (jeheap " JEHEAP_VERSION ")\n");
    return 0;
  }
  for (const char* name : {"total_delay", "contentions", "mean_delay"}) {
    if (flags.has(name))
      fail(ErrorCode::unsupported,
           "--{} is for contention profiles, and this jeprof reads only heap profiles. Use pprof for those.", name);
  }
  if (flags.has("test"))
    fail(ErrorCode::unsupported, "--test runs the Perl script's own tests, and this is not that script.");
  std::string mode =
      flags.one_of("text callgrind list disasm symbols gv evince web dot ps pdf svg gif raw collapsed interactive");
  if (mode.empty()) mode = isatty(STDOUT_FILENO) != 0 ? "interactive" : "text";
  if (mode == "symbols") {
    name_addresses_from_input(flags);
    return 0;
  }

  Session session = open_session(flags);
  std::vector<std::optional<std::uint32_t>> threads(flags.has("thread") ? 0 : 1);
  for (const std::uint32_t number : thread_numbers(session.profile)) {
    if (flags.value("thread") == "*" || flags.value("thread") == std::to_string(number)) threads.emplace_back(number);
  }
  if (threads.empty()) tool::print_warnings({"the profile has no samples of thread " + flags.value("thread") + '.'});
  for (const auto& thread : threads) {
    session.options.thread = thread;
    if (mode == "interactive")
      run_prompt(session);
    else if (!show(session, mode, flags.value(mode)))
      return 1;
  }
  return 0;
}

}  // namespace

void open_in_viewer(std::vector<std::string> command, std::string_view content, std::string_view extension) {
  std::string path = std::filesystem::temp_directory_path() / fmt::format("jeprof-XXXXXX{}", extension);
  if (!detail::Descriptor(mkstemps(path.data(), static_cast<int>(extension.size())))) {
    fail(ErrorCode::io, "{}: cannot write: {}. Set TMPDIR to a writable directory.", path, detail::errno_text(errno));
  }
  detail::write_atomically(path, content);
  // A browser that is already running returns at once and reads the file later, so the file stays.
  tool::print_note("showing " + path);
  if (command.empty()) command.push_back(browser());
  command.push_back(path);
  detail::filter_through(command, detail::own_environment());
}

bool show(const Session& session, std::string_view mode, const std::string& pattern) {
  if (mode == "text") {
    tool::print(total_line(session.profile, session.options) + text(session.profile, session.options));
  } else if (mode == "collapsed") {
    tool::print(collapsed(session.profile, session.options));
  } else if (mode == "callgrind") {
    tool::print(callgrind(session.profile, session.options));
  } else if (mode == "raw") {
    tool::print(serialize(session.profile, Format::symbolized));
  } else if (mode == "list" || mode == "disasm" || mode == "weblist") {
    detail::Warnings warnings;
    const std::string listing = routines(session.profile, session.options, tool::compile_pattern(pattern),
                                         mode != "list", session.symbols, warnings);
    if (mode == "weblist")
      open_in_viewer({}, listing, ".txt");
    else
      tool::print(listing);
    tool::print_warnings(warnings.messages());
  } else {
    return show_graph(session, mode);
  }
  return true;
}

int run(const std::vector<std::string>& words) {
  try {
    return run_flags(Flags(words));
  } catch (const Error& error) {
    tool::print_error(error.what());
    return 1;
  }
}

}  // namespace jeheap::jeprof
