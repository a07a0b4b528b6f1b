#include "launch/subprocess.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"

namespace jeheap::detail {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  auto pointers = transformed(words, [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> entries_of(const Environment& environment) {
  return transformed(environment, [](const auto& one) { return one.first + '=' + one.second; });
}

std::string content_of(const Descriptor& file) {
  lseek(file.get(), 0, SEEK_SET);
  return std::string(read_all(file.get(), "a program's output", std::size_t{1} << 31U).view());
}

// By the blocked SIGTSTP itself, which an ignoring or orphaned process rightly disregards.
void stop_for_now() {
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  raise(SIGTSTP);
  sigprocmask(SIG_UNBLOCK, &stop, nullptr);
  sigprocmask(SIG_BLOCK, &stop, nullptr);
}

}  // namespace

Environment parse_environment(std::string_view block) {
  Environment environment;
  for (std::string_view entry : Split(block, '\0')) {
    const std::string_view name = take_until(entry, '=');
    environment.emplace(name, entry);
  }
  return environment;
}

Environment own_environment() {
  std::string block;
  for (char** entry = environ; *entry != nullptr; ++entry) (block += *entry) += '\0';
  return parse_environment(block);
}

void prepend(Environment& environment, const std::string& name, std::string_view first, char separator) {
  std::string& value = environment[name];
  value = std::string(first) + (value.empty() ? "" : separator + value);
}

std::filesystem::path find_program(const std::string& name) {
  if (contains(name, "/")) return name;
  const std::string search = own_environment()["PATH"];
  for (const std::string_view folder : Split(search, ':')) {
    std::filesystem::path path = std::filesystem::path(folder) / name;
    if (access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, no_throw())) return path;
  }
  fail(ErrorCode::io, "{}: there is no such program on the PATH. Install it, or give its path.", name);
}

std::string filter_through(const std::vector<std::string>& command, const Environment& environment,
                           std::string_view input) {
  // Files in memory, unlike pipes, cannot fill up and stall either side.
  std::array<Descriptor, 3> streams;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (std::size_t i = 0; i < streams.size(); ++i) {
    streams[i] = Descriptor(memfd_create("jeheap", MFD_CLOEXEC));
    posix_spawn_file_actions_adddup2(&actions, streams[i].get(), static_cast<int>(i));
  }
  const std::vector<std::string> entries = entries_of(environment);
  pid_t child = 0;
  const bool written = pwrite(streams[0].get(), input.data(), input.size(), 0) == std::ssize(input);
  const int error = written ? posix_spawnp(&child, command[0].c_str(), &actions, nullptr, pointers_to(command).data(),
                                           pointers_to(entries).data())
                            : errno;
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail(ErrorCode::io, "cannot run {}: {}. Check that it is installed.", command[0], errno_text(error));

  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status != 0) {
    const std::string messages = content_of(streams[2]);
    fail(ErrorCode::io, "{} failed: {}", command[0], messages.substr(0, messages.find('\n')));
  }
  return content_of(streams[1]);
}

int run_in_foreground(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                      const Environment& environment, const std::function<bool(int signal, pid_t child)>& is_for_child,
                      const std::function<void(pid_t)>& on_other_end) {
  sigset_t taken;
  sigset_t before;
  sigfillset(&taken);
  // These stop both processes, as a shell expects of a job.
  for (const int number : {SIGTTIN, SIGTTOU}) sigdelset(&taken, number);
  sigprocmask(SIG_BLOCK, &taken, &before);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  posix_spawnattr_setsigmask(&attributes, &before);
  pid_t child = 0;
  const std::vector<std::string> entries = entries_of(environment);
  const int error = posix_spawn(&child, program.c_str(), nullptr, &attributes, pointers_to(arguments).data(),
                                pointers_to(entries).data());
  posix_spawnattr_destroy(&attributes);

  int status = 0;
  const auto has_ended = [&] {
    pid_t ended = 0;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0 && ended != child) on_other_end(ended);
    return ended != 0;
  };
  while (error == 0 && !has_ended()) {
    // What the terminal sends, the child has had already.
    siginfo_t sent = {};
    if (sigwaitinfo(&taken, &sent) > 0 && sent.si_code <= 0 && sent.si_pid != child &&
        is_for_child(sent.si_signo, child))
      kill(child, sent.si_signo);
    if (sent.si_signo == SIGTSTP) stop_for_now();
  }
  // One that was meant for the child must not cost the summary.
  for (const timespec now = {}; sigtimedwait(&taken, nullptr, &now) > 0;) {
  }
  sigprocmask(SIG_SETMASK, &before, nullptr);
  if (error != 0) {
    fail(ErrorCode::io, "{}: cannot run: {}. Check that it is a program, or a script that starts with #!.",
         program.string(), errno_text(error));
  }
  return status;
}

}  // namespace jeheap::detail
