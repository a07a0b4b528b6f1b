// Joins the watcher to the host's life: its start, forks, signal, peaks and end.

#include "preload/host_events.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>

#include <cstdlib>
#include <cstring>

#include "base/scoped.hpp"
#include "preload/log_file.hpp"
#include "preload/python_exit.hpp"
#include "preload/watcher.hpp"
#include "runtime/backtrace_hook.hpp"
#include "runtime/setup_problems.hpp"
#include "runtime/stack_walk.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::detail {
namespace {

// None of this is ever destroyed, as the host may be running until its last instruction.
struct Guest {
  RunSettings settings;
  std::vector<MapPrefix> inherited;
  pthread_key_t main_thread = {};
  ino_t error_file = 0;
};
constinit Guest* guest = nullptr;
constinit std::atomic<Watcher*> watcher = nullptr;

struct ThreadState {
  MapPrefix map_at_fork;
  const std::uint64_t* allocated = nullptr;  // jemalloc's counters for this thread
  const std::uint64_t* freed = nullptr;
  std::int64_t checked_at = 0;  // their difference then
};
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState thread;

std::int64_t held_by_thread() {
  if (thread.allocated == nullptr) [[unlikely]] {
    static constexpr std::uint64_t unknown = 0;
    thread.allocated = thread.freed = &unknown;  // also for a free from within the search
    const Jemalloc jemalloc = find_jemalloc();
    thread.freed = jemalloc.read<const std::uint64_t*>("thread.deallocatedp").value_or(&unknown);
    thread.allocated = jemalloc.read<const std::uint64_t*>("thread.allocatedp").value_or(&unknown);
  }
  return static_cast<std::int64_t>(*thread.allocated - *thread.freed);
}

// A child of vfork or of a raw clone has run no fork handler, and sees its parent's.
Watcher* own_watcher() {
  Watcher* const found = watcher;
  return found != nullptr && found->is_in_this_process() ? found : nullptr;
}

void start_watcher() {
  auto* const fresh = new Watcher(guest->settings, guest->inherited, watcher);
  fresh->start(true);
  watcher = fresh;
  pthread_setspecific(guest->main_thread, guest);
}

void before_fork() { thread.map_at_fork = own_map_prefix(); }

void in_forked_child() try {
  const Unprofiled own_work;
  guest->inherited.push_back(thread.map_at_fork);
  start_watcher();
} catch (const std::exception&) {
  watcher = nullptr;
}

// The process now ends with its last thread, which flushes its streams, and so needs its descriptors.
void after_main_thread(void* /*unused*/) {
  if (Watcher* const own = own_watcher(); own != nullptr && own->stop()) own->start(false);
}

void wake_watcher() {
  if (Watcher* const own = own_watcher()) own->request(0);
}

// The host may have put a file of its own in place of standard error, and must not die of our write.
void warn(const char* message) {
  struct stat now = {};
  if (fstat(STDERR_FILENO, &now) != 0 || (S_ISREG(now.st_mode) && now.st_ino != guest->error_file)) return;
  const BlockedSignals fatal({SIGPIPE, SIGXFSZ});
  if (syscall(SYS_write, STDERR_FILENO, message, std::strlen(message)) < 0) fatal.discard_pending();
}

void finish(unsigned requests) {
  Watcher* const own = own_watcher();
  if (own == nullptr) return;
  own->request_and_wait(requests);
  if (const char* const failure = own->take_failure()) warn(failure);
}

[[gnu::constructor]] void enter(int argc, char** argv) try {
  const char* const settings = secure_getenv(RunSettings::variable);
  const Jemalloc jemalloc = find_jemalloc();
  if (settings == nullptr || find_setup_problem(jemalloc)) return;
  const Unprofiled own_work;
  guest = new Guest{.settings = RunSettings::decode(settings), .inherited = {}};
  if (struct stat status = {}; fstat(STDERR_FILENO, &status) == 0) guest->error_file = status.st_ino;
  if (has_stack_walk) install_backtrace_hook(jemalloc);
  shared_state().on_any_signal = wake_watcher;
  if (guest->settings.log != 0) start_log(guest->settings);
  if (pthread_key_create(&guest->main_thread, after_main_thread) != 0) return;
  start_watcher();
  pthread_atfork(before_fork, nullptr, in_forked_child);
  std::atexit(finish_process);
  std::at_quick_exit(finish_process);
  before_python_finalizes({argv, static_cast<std::size_t>(argc)}, [] { finish(Watcher::at_exit); });
} catch (const std::exception&) {
  watcher = nullptr;
}

}  // namespace

void finish_process() { finish(Watcher::at_exit | Watcher::write_log); }

// A peak ends with a free, and may last far less than the watcher sleeps. So a thread that has grown waits for it.
// Every free of a page-sized buffer comes here too, so the usual way out makes no call.
void before_sampled_free() {
  Watcher* const found = watcher;
  if (found == nullptr) return;
  const std::int64_t held = held_by_thread();
  if (held - thread.checked_at < static_cast<std::int64_t>(found->peak_step())) return;
  const int host_errno = errno;
  if (found->has_time_for_peaks()) {
    thread.checked_at = held;
    if (found->is_in_this_process()) found->request_and_wait(Watcher::check_peak);
  }
  errno = host_errno;
}

SingleThreaded::SingleThreaded() {
  const int host_errno = errno;
  Watcher* const own = own_watcher();
  struct stat tasks = {};  // with two links, and one for each thread
  stopped_ = own != nullptr && stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 4 && own->stop();
  errno = host_errno;
}

SingleThreaded::~SingleThreaded() {
  const int host_errno = errno;
  if (stopped_) watcher.load()->start(true);
  errno = host_errno;
}

}  // namespace jeheap::detail
