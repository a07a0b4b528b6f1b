#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

// The functions of the C library or of jemalloc that ours stand in front of.
namespace jeheap::detail {

inline constexpr std::array hidden_names = {
    "free",      "_ZdlPv",    "_ZdaPv",     "_ZdlPvm",     "_ZdaPvm",     "unshare",        "setns",
    "setuid",    "setgid",    "seteuid",    "setegid",     "setreuid",    "setregid",       "setresuid",
    "setresgid", "setgroups", "initgroups", "sigaction",   "signal",      "pthread_create", "dlopen",
    "dlclose",   "execve",    "execvpe",    "posix_spawn", "posix_spawnp"};
extern constinit std::array<std::atomic<void*>, hidden_names.size()> hidden_functions;

/// Call it as early as can be, since dlsym takes the loader's lock and clears the host's dlerror.
void find_hidden_functions();

/// One of `hidden_names`.
struct Hidden {
  consteval Hidden(const char* name)
      : index(
            static_cast<std::size_t>(std::ranges::find(hidden_names, std::string_view(name)) - hidden_names.begin())) {}

  std::size_t index;
};

/// Finds that one at least.
void find_hidden_function(Hidden wanted);

template <typename Result, typename... Arguments>
[[gnu::always_inline]] inline Result call_hidden(Hidden hidden, Arguments... arguments) {
  void* function = hidden_functions[hidden.index].load(std::memory_order_relaxed);
  if (function == nullptr) [[unlikely]] {  // Other libraries start before this one.
    find_hidden_function(hidden);
    function = hidden_functions[hidden.index];
    if (function == nullptr) return Result();
  }
  // The callers are noexcept, and the compiler would otherwise keep their frames, and not jump.
  return reinterpret_cast<Result (*)(Arguments...) noexcept>(function)(arguments...);
}

}  // namespace jeheap::detail
