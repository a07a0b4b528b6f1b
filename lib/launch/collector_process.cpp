#include "launch/collector_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "formats/dump_notes.hpp"
#include "launch/collector.hpp"
#include "launch/descendants.hpp"
#include "launch/guest_reports.hpp"
#include "runtime/process_record.hpp"
#include "runtime/run_messages.hpp"

namespace jeheap::detail {
namespace {

using namespace std::chrono_literals;

// A guest speaks within a second of its start, so one that two such looks find silent is not there.
constexpr auto between_looks = 1500ms;
constexpr unsigned looks_for_silence = 2;

struct Connection {
  Descriptor socket;
  ucred peer = {};
  bool is_guest = false;  ///< It has said hello, and so will take requests.
  bool host_handles_signal = false;
  bool has_spoken = false;
  bool is_overdue = false;
};

bool catches_signal(pid_t pid, std::uint64_t number) {
  const std::string status = ProcFolder(pid).read("status");
  std::string_view rest = std::string_view(status).substr(std::min(status.size(), status.find("SigCgt:")));
  take_word(rest);
  return (to_number(trim(take_until(rest, '\n')), 16).value_or(0) >> (number - 1) & 1U) != 0;
}

class CollectorLoop {
 public:
  CollectorLoop(const Launch& launch, CollectorSockets sockets, const std::function<void(const std::string&)>& warn)
      : settings_(launch.variables.settings),
        sockets_(std::move(sockets)),
        warn_(warn),
        reports_(launch, warn),
        descendants_(static_cast<pid_t>(settings_.runner)) {
    sigset_t wanted;
    sigemptyset(&wanted);
    for (const int number : {static_cast<int>(settings_.signal), SIGTERM}) sigaddset(&wanted, number);
    signals_ = Descriptor(signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK));
  }

  void run() {
    while (!is_done_) {
      std::vector<pollfd> watched;
      for (const Descriptor* one : {&sockets_.control, &signals_, &sockets_.listeners[0], &sockets_.listeners[1]})
        watched.push_back({one->get(), POLLIN, 0});
      for (const Connection& one : connections_) watched.push_back({one.socket.get(), POLLIN, 0});
      const auto pause = std::chrono::ceil<std::chrono::milliseconds>(looks_.next() - Clock::now());
      poll(watched.data(), watched.size(), static_cast<int>(std::max(pause, 0ms).count()));
      // The guests go first, so that `run` hears of the end only after all that its command sent.
      for (std::size_t i = 0; i < connections_.size(); ++i) {
        if (watched[watched.size() - connections_.size() + i].revents != 0) serve(connections_[i]);
      }
      std::erase_if(connections_, [](const Connection& one) { return !one.socket; });
      for (std::size_t i = 0; i < sockets_.listeners.size(); ++i) {
        if (watched[2 + i].revents != 0) accept_from(sockets_.listeners[i]);
      }
      if (watched[1].revents != 0) take_signal();
      if (watched[0].revents != 0) answer_runner();
      if (looks_.fires()) look_around();
    }
  }

 private:
  void accept_from(const Descriptor& listener) {
    Connection fresh{Descriptor(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK))};
    socklen_t size = sizeof fresh.peer;
    if (!fresh.socket) usleep(10'000);  // With no descriptor to spare, the listener stays ready.
    if (getsockopt(fresh.socket.get(), SOL_SOCKET, SO_PEERCRED, &fresh.peer, &size) != 0) return;
    serve(fresh);
    if (fresh.socket) connections_.push_back(std::move(fresh));
  }

  void serve(Connection& connection) {
    const std::optional<ReceivedMessage> message =
        receive_message(connection.socket.get(), settings_.guest_secret, room_);
    if (!message) {
      if (errno == EAGAIN) return;
      connection.socket = Descriptor();
      return reports_.take_departure(connection.peer.pid);
    }
    connection.has_spoken = true;
    if (message->head.kind == RunMessage::Kind::hello) {
      connection.is_guest = true;
      connection.host_handles_signal = message->head.detail != 0;
      descendants_.hear_from(connection.peer.pid);
    }
    const std::string answer = reports_.take(*message, connection.peer);
    const std::array words = {std::string_view(answer)};
    send_message(connection.socket.get(), {settings_.collector_secret, RunMessage::Kind::answer},
                 std::span(words).first(answer.empty() ? 0 : 1));
  }

  bool ask_for_dumps() {
    bool any = false;
    for (const Connection& one : connections_)
      any = (one.is_guest &&
             send_message(one.socket.get(), {settings_.collector_secret, RunMessage::Kind::dump_request})) ||
            any;
    return any;
  }

  void take_signal() {
    signalfd_siginfo sent = {};
    if (read(signals_.get(), &sent, sizeof sent) != sizeof sent) return;
    if (sent.ssi_signo == settings_.signal) return void(ask_for_dumps());
    // A service manager ends all processes at once, and the others' last dumps are still to come.
    is_done_ = !sockets_.control;
  }

  void answer_runner() {
    pid_t command = 0;
    const bool asked = recv(sockets_.control.get(), &command, sizeof command, MSG_DONTWAIT) == sizeof command;
    std::string answer = "no\n";
    if (command != 0) {
      if (passes_signal_on(command)) answer = collector_says_yes;
    } else {
      if (reports_.gave_cause()) answer = collector_says_yes;
      answer += encode_facts(finish(asked));
    }
    send(sockets_.control.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
    if (command == 0) sockets_.control = Descriptor();
  }

  bool passes_signal_on(pid_t command) {
    const auto guest = std::ranges::find_if(
        connections_, [&](const Connection& one) { return one.is_guest && one.peer.pid == command; });
    const bool handles =
        guest != connections_.end() ? guest->host_handles_signal : catches_signal(command, settings_.signal);
    if (handles) {
      warn_(fmt::format(
          "the command handles this signal itself, so it is passed on, and no dump is taken. For a dump, run: {}",
          dump_command(settings_, getpid())));
    } else if (!ask_for_dumps()) {
      warn_(
          "no process is being profiled, so there is no dump. The signal is not passed on, as it would end the "
          "command.");
    }
    return handles;
  }

  // If `run` was killed, its children have lost their link to it, and have to be waited for.
  DumpFacts finish(bool runner_is_there) {
    if (runner_is_there) descendants_.look();
    descendants_.forget_root();
    is_done_ = runner_is_there && descendants_.running().empty();
    // Whoever reads the run's messages must not be kept waiting by a daemon.
    dup2(Descriptor(open("/dev/null", O_WRONLY | O_CLOEXEC)).get(), STDERR_FILENO);
    DumpFacts facts = reports_.missed();
    constexpr std::size_t most_listed = 1000;
    for (const auto& [pid, process] : descendants_.running()) {
      if (facts.children.size() < most_listed) facts.children[static_cast<std::uint64_t>(pid)] = process.name;
    }
    return facts;
  }

  void look_around() {
    for (const Connection& one : connections_) {
      if (one.is_guest) descendants_.hear_from(one.peer.pid);
    }
    // Anybody may connect, but may not stay without the secret.
    std::erase_if(connections_, [this](Connection& one) {
      if (!one.has_spoken) serve(one);
      return !one.socket || (!one.has_spoken && std::exchange(one.is_overdue, true));
    });
    descendants_.look();
    for (const auto& [pid, process] : descendants_.running()) {
      if (process.looks == looks_for_silence) reports_.note_silent(pid, process.name);
    }
    // A daemon that has just forked twice is not known until it speaks.
    empty_looks_ = descendants_.running().empty() ? empty_looks_ + 1 : 0;
    is_done_ = is_done_ || (!sockets_.control && empty_looks_ >= looks_for_silence);
  }

  const RunSettings& settings_;
  CollectorSockets sockets_;
  const std::function<void(const std::string&)>& warn_;
  GuestReports reports_;
  Descendants descendants_;
  Descriptor signals_;
  std::vector<Connection> connections_;
  Timer looks_{between_looks};
  unsigned empty_looks_ = 0;
  bool is_done_ = false;
  std::array<char, longest_message_text> room_ = {};
};

}  // namespace

void serve_guests(const Launch& launch, CollectorSockets sockets,
                  const std::function<void(const std::string&)>& warn) try {
  // It must outlast the terminal, hold no directory in use, and have a descriptor for each process.
  setsid();
  prctl(PR_SET_NAME, "jeheap-collect");
  std::filesystem::current_path("/", no_throw());
  if (rlimit files = {}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  CollectorLoop(launch, std::move(sockets), warn).run();
} catch (const std::exception& error) {
  warn(fmt::format("the collector failed, so no more dumps are written: {}", error.what()));
}

}  // namespace jeheap::detail
