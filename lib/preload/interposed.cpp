// The functions that the host calls in place of the C library's or jemalloc's. exports.map lists them.

#include <dlfcn.h>
#include <grp.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "preload/host_events.hpp"

namespace jeheap::detail {
namespace {

constexpr std::array hidden_names = {"free",     "_ZdlPv",    "_ZdaPv",    "_ZdlPvm",   "_ZdaPvm",   "unshare",
                                     "setns",    "setuid",    "setgid",    "seteuid",   "setegid",   "setreuid",
                                     "setregid", "setresuid", "setresgid", "setgroups", "initgroups"};
constinit std::array<std::atomic<void*>, hidden_names.size()> hidden_functions = {};

struct Hidden {
  std::size_t index;

  consteval Hidden(const char* name)
      : index(
            static_cast<std::size_t>(std::ranges::find(hidden_names, std::string_view(name)) - hidden_names.begin())) {}
};

// As early as can be: dlsym takes the loader's lock, and clears the host's dlerror.
[[gnu::constructor(101)]] void find_hidden_functions() {
  static constinit std::atomic<pid_t> seeker = 0;
  if (seeker.exchange(gettid()) == gettid()) return;  // dlsym frees its last error message
  for (std::size_t i = 0; i < hidden_names.size(); ++i) hidden_functions[i] = dlsym(RTLD_NEXT, hidden_names[i]);
}

template <typename Result, typename... Arguments>
[[gnu::always_inline]] inline Result call_hidden(Hidden hidden, Arguments... arguments) {
  void* function = hidden_functions[hidden.index].load(std::memory_order_relaxed);
  if (function == nullptr) [[unlikely]] {  // other libraries start before this one
    find_hidden_functions();
    function = hidden_functions[hidden.index];
    if (function == nullptr) return Result();
  }
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

template <typename... Size>
[[gnu::always_inline]] inline void release(Hidden hidden, void* object, Size... size) {
  // jemalloc aligns every sampled object to a page.
  if (reinterpret_cast<std::uintptr_t>(object) % 4096 == 0 && object != nullptr) [[unlikely]]
    before_sampled_free();
  call_hidden<void>(hidden, object, size...);
}

template <typename... Arguments>
int call_alone(Hidden hidden, Arguments... arguments) {
  const SingleThreaded alone;
  return call_hidden<int>(hidden, arguments...);
}

}  // namespace
}  // namespace jeheap::detail

using jeheap::detail::call_alone;
using jeheap::detail::release;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

void free(void* object) noexcept { release("free", object); }

// Shells and Python's worker processes end this way, which runs no handler.
void _exit(int code) {
  jeheap::detail::finish_process();
  for (;;) syscall(SYS_exit_group, code);
}
void _Exit(int code) noexcept { _exit(code); }

int unshare(int flags) noexcept { return call_alone("unshare", flags); }
int setns(int file, int kind) noexcept { return call_alone("setns", file, kind); }
int setuid(uid_t id) noexcept { return call_alone("setuid", id); }
int setgid(gid_t id) noexcept { return call_alone("setgid", id); }
int seteuid(uid_t id) noexcept { return call_alone("seteuid", id); }
int setegid(gid_t id) noexcept { return call_alone("setegid", id); }
int setreuid(uid_t real, uid_t effective) noexcept { return call_alone("setreuid", real, effective); }
int setregid(gid_t real, gid_t effective) noexcept { return call_alone("setregid", real, effective); }
int setresuid(uid_t real, uid_t effective, uid_t saved) noexcept {
  return call_alone("setresuid", real, effective, saved);
}
int setresgid(gid_t real, gid_t effective, gid_t saved) noexcept {
  return call_alone("setresgid", real, effective, saved);
}
int setgroups(std::size_t count, const gid_t* groups) noexcept { return call_alone("setgroups", count, groups); }
int initgroups(const char* user, gid_t group) { return call_alone("initgroups", user, group); }
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)

void operator delete(void* object) noexcept { release("_ZdlPv", object); }
void operator delete[](void* object) noexcept { release("_ZdaPv", object); }
void operator delete(void* object, std::size_t size) noexcept { release("_ZdlPvm", object, size); }
void operator delete[](void* object, std::size_t size) noexcept { release("_ZdaPvm", object, size); }
