// Functions that the host calls in place of the C library's. exports.map lists them, with those of frees.cpp and
// program_starts.cpp.

#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdint>
#include <cstdlib>

#include "preload/hidden_functions.hpp"
#include "preload/host_events.hpp"
#include "preload/system_call_filter.hpp"

namespace jeheap::detail {
namespace {

template <typename... Arguments>
int call_alone(Hidden hidden, Arguments... arguments) {
  const SingleThreaded alone;
  return call_hidden<int>(hidden, arguments...);
}

template <typename... Ids>
int change_user(Hidden hidden, Ids... ids) {
  const uid_t before = getuid();
  const int result = call_alone(hidden, ids...);
  if (getuid() != before) after_change_of_user();
  return result;
}

using CallArguments = std::array<long, 6>;

CallArguments take_arguments(std::va_list& list) {
  CallArguments arguments;
  for (long& argument : arguments) argument = va_arg(list, long);
  return arguments;
}

// jemalloc makes system calls while it starts, when looking up the C library's function could call it back.
long call_kernel(long number, const CallArguments& arguments) {
  if (confines_guest(number, arguments)) before_confinement();
#if defined(__x86_64__)
  register long fourth asm("r10") = arguments[3];
  register long fifth asm("r8") = arguments[4];
  register long sixth asm("r9") = arguments[5];
  long result = number;
  asm volatile("syscall"
               : "+a"(result)
               : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
#elif defined(__aarch64__)
  long result = 0;
  asm volatile("ldp x0, x1, [%1]; ldp x2, x3, [%1, 16]; ldp x4, x5, [%1, 32]; mov x8, %2; svc 0; mov %0, x0"
               : "=r"(result)
               : "r"(arguments.data()), "r"(number)
               : "x0", "x1", "x2", "x3", "x4", "x5", "x8", "memory");
#else
  long result = syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
  if (result == -1) result = -errno;
#endif
  constexpr long last_errno = 4095;
  if (result >= 0 || result < -last_errno) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace
}  // namespace jeheap::detail

using namespace jeheap::detail;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

// Shells and Python's worker processes end this way, which runs no handler.
void _exit(int code) {
  finish_process();
  for (;;) syscall(SYS_exit_group, code);
}
void _Exit(int code) noexcept { _exit(code); }

int unshare(int flags) noexcept { return call_alone("unshare", flags); }
int setns(int file, int kind) noexcept { return call_alone("setns", file, kind); }
int setuid(uid_t id) noexcept { return change_user("setuid", id); }
int setgid(gid_t id) noexcept { return call_alone("setgid", id); }
int seteuid(uid_t id) noexcept { return call_alone("seteuid", id); }
int setegid(gid_t id) noexcept { return call_alone("setegid", id); }
int setreuid(uid_t real, uid_t effective) noexcept { return change_user("setreuid", real, effective); }
int setregid(gid_t real, gid_t effective) noexcept { return call_alone("setregid", real, effective); }
int setresuid(uid_t real, uid_t effective, uid_t saved) noexcept {
  return change_user("setresuid", real, effective, saved);
}
int setresgid(gid_t real, gid_t effective, gid_t saved) noexcept {
  return call_alone("setresgid", real, effective, saved);
}
int setgroups(std::size_t count, const gid_t* groups) noexcept { return call_alone("setgroups", count, groups); }
int initgroups(const char* user, gid_t group) { return call_alone("initgroups", user, group); }

// The host sees the default action where our handler is, so it can save and restore that as ever.
int sigaction(int number, const struct sigaction* action, struct sigaction* old) noexcept {
  const int result = call_hidden<int>("sigaction", number, stand_in_for(number, action), old);
  if (result == 0 && old != nullptr && is_our_handler(number, old->sa_handler)) *old = {};
  if (action != nullptr) after_new_action(number);
  return result;
}

sighandler_t signal(int number, sighandler_t handler) noexcept {
  struct sigaction action = {};
  struct sigaction old = {};
  if (handler == SIG_DFL && stand_in_for(number, &action) != &action)
    return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
  old.sa_handler = call_hidden<sighandler_t>("signal", number, handler);
  after_new_action(number);
  return is_our_handler(number, old.sa_handler) ? SIG_DFL : old.sa_handler;
}

int pthread_create(pthread_t* thread, const pthread_attr_t* wanted, void* (*body)(void*), void* data) noexcept {
  pthread_attr_t roomier;
  return call_hidden<int>("pthread_create", thread, before_new_thread(wanted, roomier), body, data);
}

// The loader finds the caller's search path by the return address, so the last call here must be a jump. The library is
// always optimised for that reason, and a test checks it.
void* dlopen(const char* path, int flags) noexcept {
  before_loading(path, flags);
  return call_hidden<void*>("dlopen", path, flags);
}

int dlclose(void* library) noexcept {
  note_unloading();
  return call_hidden<int>("dlclose", library);
}

int prctl(int option, ...) noexcept {
  std::va_list list;
  va_start(list, option);
  const CallArguments rest = take_arguments(list);
  va_end(list);
  return static_cast<int>(call_kernel(SYS_prctl, {option, rest[0], rest[1], rest[2], rest[3]}));
}

#if defined(__x86_64__) || defined(__aarch64__)
long syscall(long number, ...) noexcept {
  std::va_list list;
  va_start(list, number);
  const CallArguments arguments = take_arguments(list);
  va_end(list);
  return call_kernel(number, arguments);
}
#endif

pid_t getppid() noexcept { return apparent_parent(static_cast<pid_t>(call_kernel(SYS_getppid, {}))); }

// jemalloc opens its dumps and logs with this. A chroot has no /proc through which to name our file in memory.
int create_file(const char* path, mode_t mode) asm("creat");
int create_file(const char* path, mode_t mode) {
  const int own_file = file_awaiting_jemalloc();
  return own_file >= 0 ? dup(own_file) : open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
}
int creat64(const char* path, mode_t mode) { return create_file(path, mode); }
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
