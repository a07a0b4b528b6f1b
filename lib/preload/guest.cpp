// Joins the watcher to the host's life: its start, forks, signal, frees and ways of ending.

#include <dlfcn.h>
#include <sys/syscall.h>

#include <cstdlib>
#include <cstring>

#include "base/heap_dump.hpp"
#include "base/unwinder.hpp"
#include "preload/python.hpp"
#include "preload/stack_walk.hpp"
#include "preload/watcher.hpp"

namespace jeheap::detail {
namespace {

// None of this is ever destroyed, as the host may be running until its last instruction.
struct Guest {
  RunSettings settings;
  std::vector<MapPrefix> inherited;
  pthread_key_t main_thread = {};
};
constinit Guest* guest = nullptr;
constinit std::atomic<Watcher*> watcher = nullptr;

struct ThreadState {
  MapPrefix map_at_fork;
  std::int64_t checked_at = 0;  // what the thread had allocated, less what it had freed
  bool checking = false;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState thread;

// A child of vfork or of a raw clone has run no fork handler, and sees its parent's.
Watcher* own_watcher() {
  Watcher* const found = watcher;
  return found != nullptr && found->is_in_this_process() ? found : nullptr;
}

void start_watcher() {
  auto* const fresh = new Watcher(guest->settings, guest->inherited);
  fresh->start(true);
  watcher = fresh;
  pthread_setspecific(guest->main_thread, guest);
}

void before_fork() { thread.map_at_fork = own_map_prefix(); }

void in_forked_child() try {
  const Unprofiled unprofiled;
  guest->inherited.push_back(thread.map_at_fork);
  start_watcher();
} catch (const std::exception&) {
  watcher = nullptr;
}

// The process now ends with its last thread, which flushes its streams, and so needs its descriptors.
void after_main_thread(void* /*unused*/) {
  if (Watcher* const own = own_watcher()) {
    own->stop();
    own->start(false);
  }
}

void on_signal(int /*number*/) {
  const int host_errno = errno;
  if (Watcher* const own = own_watcher()) own->request(Watcher::on_signal);
  errno = host_errno;
}

void finish(unsigned requests) {
  Watcher* const own = own_watcher();
  if (own == nullptr) return;
  own->request_and_wait(requests);
  if (const char* const failure = own->take_failure()) syscall(SYS_write, STDERR_FILENO, failure, std::strlen(failure));
}

void finish() { finish(Watcher::at_exit | Watcher::write_log); }

// A peak ends with a free, and may last far less than the watcher sleeps. So a thread that has grown waits for it.
[[gnu::noinline]] void before_sampled_free() {
  Watcher* const found = watcher;
  if (found == nullptr || thread.checking || found->is_own_thread()) return;
  const int host_errno = errno;
  thread.checking = true;
  const Jemalloc jemalloc = find_jemalloc();
  const auto held = static_cast<std::int64_t>(jemalloc.read<std::uint64_t>("thread.allocated").value_or(0) -
                                              jemalloc.read<std::uint64_t>("thread.deallocated").value_or(0));
  if (held - thread.checked_at >= static_cast<std::int64_t>(found->peak_step()) && found->has_time_for_peaks() &&
      found->is_in_this_process()) {
    thread.checked_at = held;
    found->request_and_wait(Watcher::check_peak);
  }
  thread.checking = false;
  errno = host_errno;
}

// Passes a call on to the function that ours hides.
template <int Which, typename... Size>
[[gnu::always_inline]] inline void release(const char* name, void* object, Size... size) {
  static constinit std::atomic<void*> next = nullptr;
  static constinit std::atomic<pid_t> seeker = 0;
  void* function = next.load(std::memory_order_relaxed);
  if (function == nullptr) [[unlikely]] {
    if (seeker.exchange(gettid()) == gettid()) return;  // dlsym frees its last error message
    next = function = dlsym(RTLD_NEXT, name);
  }
  // jemalloc aligns every sampled object to a page.
  if (reinterpret_cast<std::uintptr_t>(object) % 4096 == 0 && object != nullptr) [[unlikely]]
    before_sampled_free();
  reinterpret_cast<void (*)(void*, Size...)>(function)(object, size...);
}

[[gnu::constructor]] void enter() try {
  const char* const settings = secure_getenv(RunSettings::variable);
  const Jemalloc jemalloc = find_jemalloc();
  if (settings == nullptr || find_setup_problem(jemalloc)) return;
  const Unprofiled unprofiled;
  guest = new Guest{.settings = RunSettings::decode(settings), .inherited = {}};
#ifdef JEHEAP_STACK_WALK
  jemalloc.write("experimental.hooks.prof_backtrace", BacktraceHook{walk_stack});
#endif
  if (guest->settings.log != 0) start_log(guest->settings);
  if (pthread_key_create(&guest->main_thread, after_main_thread) != 0) return;
  start_watcher();
  pthread_atfork(before_fork, nullptr, in_forked_child);
  // The host's own handler, whenever it sets one, takes the signal instead.
  const auto number = static_cast<int>(guest->settings.signal);
  if (struct sigaction action = {};
      number != 0 && sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
    action.sa_handler = on_signal;
    action.sa_flags = SA_RESTART | SA_ONSTACK;
    sigaction(number, &action, nullptr);
  }
  std::atexit(finish);
  std::at_quick_exit(finish);
  before_python_finalizes([] { finish(Watcher::at_exit); });
} catch (const std::exception&) {
  watcher = nullptr;
}

}  // namespace
}  // namespace jeheap::detail

using jeheap::detail::release;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

void free(void* object) noexcept { release<0>("free", object); }

// Shells and Python's worker processes end this way, which runs no handler.
void _exit(int code) {
  jeheap::detail::finish();
  for (;;) syscall(SYS_exit_group, code);
}
void _Exit(int code) noexcept { _exit(code); }
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)

void operator delete(void* object) noexcept { release<1>("_ZdlPv", object); }
void operator delete[](void* object) noexcept { release<2>("_ZdaPv", object); }
void operator delete(void* object, std::size_t size) noexcept { release<3>("_ZdlPvm", object, size); }
void operator delete[](void* object, std::size_t size) noexcept { release<4>("_ZdaPvm", object, size); }
