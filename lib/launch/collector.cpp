#include "launch/collector.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cstring>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/gap_mark.hpp"
#include "formats/dump_notes.hpp"
#include "launch/collector_process.hpp"
#include "launch/signal_names.hpp"
#include "runtime/run_messages.hpp"

namespace jeheap::detail {
namespace {

Descriptor listen_at(const sockaddr_un& address) {
  Descriptor listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // Any user may connect, and must then show the secret.
  const mode_t mask = umask(0);
  const bool bound = bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  umask(mask);
  return bound && listen(listener.get(), SOMAXCONN) == 0 ? std::move(listener) : Descriptor();
}

}  // namespace

Collector::Collector(const Launch& launch, const std::function<void(const std::string&)>& warn)
    : directory_(launch.variables.settings.directory), warn_(warn) {
  const RunSettings& settings = launch.variables.settings;
  const Descriptor directory(open(settings.directory.c_str(), O_PATH | O_CLOEXEC));
  // Some file systems hold no sockets. Only processes in another network namespace are then out of reach.
  const sockaddr_un socket_file = file_address(settings, directory.get());
  CollectorSockets sockets{.control = {}, .listeners = {listen_at(abstract_address(settings)), listen_at(socket_file)}};
  std::array<int, 2> pair = {-1, -1};
  const BlockedSignals until_the_collector_is_ready;
  const bool connected =
      sockets.listeners[0] && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair.data()) == 0;
  control_ = Descriptor(pair[0]);
  sockets.control = Descriptor(pair[1]);
  pid_ = connected ? fork() : -1;
  if (pid_ < 0) {
    const int error = errno;
    unlink(socket_file.sun_path);
    fail(ErrorCode::io,
         "cannot start the process that collects dumps: {}. It needs a Unix socket, and room under ulimit -u.",
         errno_text(error));
  }
  if (pid_ != 0) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return;
  }
  control_ = Descriptor();
  // Whoever reads a pipe that we were given would wait for as long as a daemon runs.
  const std::array own = {directory.get(), sockets.control.get(), sockets.listeners[0].get(),
                          sockets.listeners[1].get(), STDERR_FILENO};
  for (const std::filesystem::path& inherited : list_directory("/proc/self/fd")) {
    const auto number = static_cast<int>(to_number(inherited.filename().native()).value_or(0));
    if (std::ranges::count(own, number) == 0) close(number);
  }
  serve_guests(launch, std::move(sockets), warn);
  unlink(socket_file.sun_path);
  _exit(0);
}

std::string Collector::ask(pid_t command) {
  std::string answer(1U << 17U, '\0');
  const bool sent = send(control_.get(), &command, sizeof command, MSG_NOSIGNAL) > 0;
  answer.resize(static_cast<std::size_t>(
      std::max<ssize_t>(0, sent ? TEMP_FAILURE_RETRY(recv(control_.get(), answer.data(), answer.size(), 0)) : 0)));
  return answer;
}

bool Collector::is_signal_for_command(pid_t command) { return ask(command) == collector_says_yes; }

void Collector::mark_loss() const {
  const auto is_dump = [](const std::filesystem::path& file) { return file.extension() == ".heap"; };
  if (std::ranges::any_of(list_directory(directory_), is_dump))
    leave_gap_mark(directory_, static_cast<std::uint64_t>(getpid()));
}

void Collector::note_end_of(pid_t child) {
  // Its pid may be given to another process from now on.
  if (child != pid_ || !control_) return;
  control_ = Descriptor();
  mark_loss();
  // A signal that our own writing raises must not be passed on to the command, or stop it.
  const BlockedSignals from_writing({SIGPIPE, SIGXFSZ, SIGTTOU});
  warn_("the collector has been ended, so the command goes on without dumps. To profile it, start it again.");
  from_writing.discard_pending();
}

RunEnd Collector::finish() {
  const std::string answer = ask(0);
  RunEnd end{decode_facts(answer), answer.starts_with(collector_says_yes)};
  if (answer.empty()) {
    mark_loss();
    end.facts.unprofiled[static_cast<std::uint64_t>(pid_)] = {
        "jeheap's collector", "it was ended early, and all later dumps were lost. Leave it running."};
  }
  if (control_ && end.facts.children.empty()) waitpid(pid_, nullptr, 0);
  return end;
}

std::string dump_command(const RunSettings& settings, pid_t collector) {
  return fmt::format("kill -{} {}", dump_signals()[static_cast<int>(settings.signal)], collector);
}

}  // namespace jeheap::detail
