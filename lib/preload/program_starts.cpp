// The calls that start a program. A wrapper script may have changed the variables that it needs to be profiled, and
// it may be one that cannot bear them, so the collector is asked first. All of this may run in a child of vfork, and
// so it allocates nothing.

#include <fcntl.h>
#include <spawn.h>

#include <sys/stat.h>
#include <climits>
#include <cstdarg>
#include <cstring>

#include "base/hash.hpp"
#include "preload/collector_link.hpp"
#include "preload/hidden_functions.hpp"
#include "preload/host_events.hpp"

namespace jeheap::detail {
namespace {

using Words = char* const*;

std::string_view name_of_variable(std::string_view entry) { return entry.substr(0, entry.find('=')); }

enum class Lookup : bool { as_given, on_path };

Descriptor open_program(const char* name, Lookup lookup, std::span<char> room) {
  const auto try_path = [](const char* path) {
    return Descriptor(access(path, X_OK) == 0 ? open(path, O_PATH | O_CLOEXEC) : -1);
  };
  if (lookup == Lookup::as_given || contains(name, "/")) return try_path(name);
  const char* const search = getenv("PATH");
  for (const std::string_view folder : Split(search != nullptr ? search : "/bin:/usr/bin", ':')) {
    *fmt::format_to_n(room.data(), room.size() - 1, "{}/{}", folder.empty() ? "." : folder, name).out = '\0';
    if (Descriptor found = try_path(room.data())) return found;
  }
  return {};
}

/// Stands for all that the collector's answer depends on. It is never 0.
std::uint64_t fingerprint(const Descriptor& program, std::uint8_t circumstances,
                          std::span<const std::string_view> words) {
  struct stat file = {};
  fstat(program.get(), &file);
  std::uint64_t hash = circumstances;
  for (const std::uint64_t number : {file.st_dev, file.st_ino, static_cast<std::uint64_t>(file.st_ctim.tv_sec),
                                     static_cast<std::uint64_t>(file.st_ctim.tv_nsec)})
    hash = MixHash{}(hash ^ number);
  for (const std::string_view word : words) hash = MixHash{}(hash ^ std::hash<std::string_view>{}(word));
  return hash | 1U;
}

/// Returns the variables to set and the names of those to remove, each with its NUL.
std::string_view ask_for_changes(const char* name, Lookup lookup, Words environment, std::span<char> room) {
  const ProgramStart start = before_program_start();
  if (start.settings == nullptr) return {};
  // The filter outlives exec, so the next program must have no guest either.
  if (start.confined) return {RunSettings::variable, std::strlen(RunSettings::variable) + 1};
  const Descriptor program = open_program(name, lookup, room);
  if (!program) return {};
  std::array<std::string_view, watched_variables.size() + 1> words = {file_name(name)};
  std::size_t count = 1;
  for (Words entry = environment; entry != nullptr && *entry != nullptr && count < words.size(); ++entry) {
    if (std::ranges::count(watched_variables, name_of_variable(*entry)) != 0) words[count++] = *entry;
  }
  const std::uint64_t question = fingerprint(program, start.circumstances, std::span(words).first(count));
  std::atomic<std::uint64_t>& slot = (*start.settled)[(question >> 1U) % start.settled->size()];
  if (slot == question) return {};
  const std::optional<std::string_view> answer =
      CollectorLink(*start.settings)
          .ask(RunMessage::Kind::program, start.circumstances, program.get(), std::span(words).first(count), room);
  if (answer && answer->empty()) slot = question;
  return answer.value_or("");
}

template <typename Start>
int start_program(const char* name, Lookup lookup, Words environment, Start start) {
  std::array<char, longest_message_text> room;
  const int host_errno = errno;
  // The calls that we stand in for are no points at which a thread can be cancelled, but ours are.
  int cancellation = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
  const std::string_view changes = ask_for_changes(name, lookup, environment, room);
  pthread_setcancelstate(cancellation, nullptr);
  errno = host_errno;
  if (changes.empty()) return start(environment);

  std::size_t count = 0;
  while (environment != nullptr && environment[count] != nullptr) ++count;
  auto** const changed = static_cast<const char**>(alloca((count + watched_variables.size() + 1) * sizeof(char*)));
  const char** end = std::copy_n(environment, count, changed);
  for (const std::string_view change : Split(changes, '\0')) {
    end = std::remove_if(changed, end,
                         [&](const char* entry) { return name_of_variable(entry) == name_of_variable(change); });
    if (contains(change, "=")) *end++ = change.data();
  }
  *end = nullptr;
  return start(const_cast<Words>(changed));
}

int replace_program(const char* name, Lookup lookup, Words arguments, Words environment) {
  return start_program(name, lookup, environment, [&](Words changed) {
    return lookup == Lookup::on_path ? call_hidden<int>("execvpe", name, arguments, changed)
                                     : call_hidden<int>("execve", name, arguments, changed);
  });
}

/// For the calls that list their arguments. With `ends_in_environment`, that follows the list's null.
int replace_with_list(const char* name, Lookup lookup, const char* first, std::va_list& list,
                      bool ends_in_environment) {
  std::va_list counting;
  va_copy(counting, list);
  std::size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(counting, const char*)) ++count;
  va_end(counting);
  auto** const arguments = static_cast<const char**>(alloca(count * sizeof(char*)));
  for (std::size_t i = 0; i < count; ++i) arguments[i] = i == 0 ? first : va_arg(list, const char*);
  return replace_program(name, lookup, const_cast<Words>(arguments),
                         ends_in_environment ? va_arg(list, Words) : environ);
}

}  // namespace
}  // namespace jeheap::detail

using namespace jeheap::detail;

// fmt throws only for a bad format string, and ours are checked by the compiler.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-exception-escape)
#pragma GCC visibility push(default)
extern "C" {

int execve(const char* path, Words arguments, Words environment) noexcept {
  return replace_program(path, Lookup::as_given, arguments, environment);
}
int execv(const char* path, Words arguments) noexcept { return execve(path, arguments, environ); }
int execvpe(const char* name, Words arguments, Words environment) noexcept {
  return replace_program(name, Lookup::on_path, arguments, environment);
}
int execvp(const char* name, Words arguments) noexcept { return execvpe(name, arguments, environ); }

int execl(const char* path, const char* first, ...) noexcept {
  std::va_list list;
  va_start(list, first);
  const int result = replace_with_list(path, Lookup::as_given, first, list, false);
  va_end(list);
  return result;
}

int execle(const char* path, const char* first, ...) noexcept {
  std::va_list list;
  va_start(list, first);
  const int result = replace_with_list(path, Lookup::as_given, first, list, true);
  va_end(list);
  return result;
}

int execlp(const char* name, const char* first, ...) noexcept {
  std::va_list list;
  va_start(list, first);
  const int result = replace_with_list(name, Lookup::on_path, first, list, false);
  va_end(list);
  return result;
}

int posix_spawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, Words arguments, Words environment) {
  return start_program(path, Lookup::as_given, environment, [&](Words changed) {
    return call_hidden<int>("posix_spawn", child, path, actions, attributes, arguments, changed);
  });
}

int posix_spawnp(pid_t* child, const char* name, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, Words arguments, Words environment) {
  return start_program(name, Lookup::on_path, environment, [&](Words changed) {
    return call_hidden<int>("posix_spawnp", child, name, actions, attributes, arguments, changed);
  });
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-exception-escape)
