// Joins the watcher to the host's life: its start, forks, signal, peaks and end.

#include "preload/host_events.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>

#include <cstdlib>
#include <cstring>

#include <dlfcn.h>
#include <sys/mman.h>
#include "base/scoped.hpp"
#include "preload/hidden_functions.hpp"
#include "preload/jvm_frames.hpp"
#include "preload/python_host.hpp"
#include "preload/watcher.hpp"
#include "runtime/backtrace_hook.hpp"
#include "runtime/setup_problems.hpp"
#include "runtime/stack_walk.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::detail {
namespace {

// None of this is ever destroyed, as the host may be running until its last instruction.
struct Guest {
  WatchedHost host;
  std::string library_path = {};
  pthread_key_t main_thread = {};
  ino_t error_file = 0;
  struct sigaction dump_action = {};
  bool is_command = false;
  std::atomic<bool> confined = false;
  std::atomic<bool> changed_user = false;
  std::atomic<bool> awaits_jvm = false;
  SettledStarts own_starts = {};
  std::atomic<SettledStarts*> settled_starts = &own_starts;
};
constinit std::atomic<bool> host_has_threads = false;
constinit Guest* guest = nullptr;
constinit std::atomic<Watcher*> watcher = nullptr;

struct ThreadState {
  MapPrefix map_at_fork;
  const std::uint64_t* allocated = nullptr;  // jemalloc's counters for this thread
  const std::uint64_t* freed = nullptr;
  std::int64_t checked_at = 0;     // their difference then
  std::int64_t held_at_start = 0;  // and when the process began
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
  return found != nullptr && !guest->confined && found->is_in_this_process() ? found : nullptr;
}

void start_watcher() {
  auto* const fresh = new Watcher(guest->host, watcher);
  const bool had_threads = watcher == nullptr && host_has_threads;
  fresh->start(true);
  host_has_threads = had_threads;
  watcher = fresh;
  pthread_setspecific(guest->main_thread, guest);
  thread.held_at_start = held_by_thread();
  // A brief process's small peaks are not worth waking the watcher for.
  thread.checked_at =
      thread.held_at_start +
      std::max<std::int64_t>(0, static_cast<std::int64_t>(fresh->negligible_gain() - fresh->peak_step()));
}

void before_fork() {
  if (guest->confined) return;
  thread.map_at_fork = own_map_prefix();
  // A shell starts its programs from forked children, and must learn what they were told.
  if (guest->settled_starts != &guest->own_starts) return;
  void* const shared = mmap(nullptr, sizeof(SettledStarts), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared != MAP_FAILED) guest->settled_starts = static_cast<SettledStarts*>(shared);
}

void in_forked_child() try {
  guest->is_command = false;
  if (guest->confined) return;
  const Unprofiled own_work;
  guest->host.ancestors.push_back(thread.map_at_fork);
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

// With one thread and one jemalloc, that thread's counters tell what the process gained, and cost nothing to read.
bool gained_too_little(const Watcher& own) {
  return !host_has_threads && guest->host.heaps.all.size() == 1 && guest->host.settings.log == 0 &&
         own.negligible_gain() != 0 && thread.allocated != nullptr &&
         held_by_thread() - thread.held_at_start < static_cast<std::int64_t>(own.negligible_gain());
}

void finish(unsigned requests) {
  Watcher* const own = own_watcher();
  if (own == nullptr || gained_too_little(*own)) return;
  own->request_and_wait(requests);
  if (const char* const failure = own->take_failure()) warn(failure);
}

void tell(RunMessage::Notice notice) {
  const int host_errno = errno;
  if (Watcher* const own = own_watcher()) own->request_and_wait(Watcher::to_tell(notice));
  errno = host_errno;
}

// Our own copy of the C++ library allocates as it starts, between this and `enter_host`.
constinit bool was_sampling = false;
[[gnu::constructor(101)]] void hide_own_start() {
  find_hidden_functions();
  was_sampling = find_jemalloc().profiling && find_jemalloc().exchange("thread.prof.active", false) == true;
}

// On a slow machine the time for looking can be gone before the heap has grown. Ten steps are half of the last peak,
// and the thread must also hold half as much again, so such looks are few even if another thread frees all that it
// allocates.
bool is_leap(std::int64_t gain, const Watcher& own) {
  return gain >= 10 * static_cast<std::int64_t>(own.peak_step()) &&
         gain >= (thread.checked_at - thread.held_at_start) / 2;
}

bool is_signal_for_dumps(int number) {
  return watcher != nullptr && static_cast<std::uint64_t>(number) == guest->host.settings.signal;
}

}  // namespace

constinit std::uintptr_t sample_alignment_mask = 4096 - 1;

void enter_host(int argc, char** argv) try {
  const AtScopeExit resume([first = find_jemalloc()] {
    if (was_sampling) first.write("thread.prof.active", true);
  });
  const char* const settings = secure_getenv(RunSettings::variable);
  if (settings == nullptr) return;
  guest = new Guest{.host = {RunSettings::decode(settings), Heaps::find()}};
  guest->is_command = static_cast<std::uint64_t>(syscall(SYS_getppid)) == guest->host.settings.runner;
  if (Dl_info own = {}; dladdr(static_cast<void*>(&guest), &own) != 0) guest->library_path = own.dli_fname;
  const std::vector<Jemalloc>& heaps = guest->host.heaps.all;
  if (heaps.empty()) return;
  if (struct stat status = {}; fstat(STDERR_FILENO, &status) == 0) guest->error_file = status.st_ino;
  for (const Jemalloc& jemalloc : heaps) install_backtrace_hook(jemalloc);
  // Before 5.3, which brought the hook, a sampled object starts at any cache line of its page.
  constexpr std::uintptr_t cache_line = 64;
  if (!shared_state().walks) sample_alignment_mask = cache_line - 1;
  shared_state().on_any_signal = wake_watcher;
  guest->dump_action.sa_handler = shared_state().signal_handler;
  guest->dump_action.sa_flags = SA_RESTART | SA_ONSTACK;
  if (guest->host.settings.log != 0) start_log(heaps[0]);
  if (pthread_key_create(&guest->main_thread, after_main_thread) != 0) return;
  start_watcher();
  pthread_atfork(before_fork, nullptr, in_forked_child);
  std::atexit(finish_process);
  std::at_quick_exit(finish_process);
  join_python({argv, static_cast<std::size_t>(argc)},
              {[] { finish(Watcher::at_exit); }, [] { tell(RunMessage::recursion_error); }});
} catch (const std::exception&) {
  watcher = nullptr;
}

void finish_process() { finish(Watcher::at_exit | Watcher::write_log); }

void before_confinement() {
  if (guest == nullptr) return;
  const int host_errno = errno;
  if (Watcher* const own = own_watcher()) {
    own->request_and_wait(Watcher::last_dump | Watcher::write_log | Watcher::to_tell(RunMessage::filters_calls));
    own->stop();
  }
  guest->confined = true;
  shared_state().walks = false;  // Our walker asks the kernel about memory.
  errno = host_errno;
}

void after_change_of_user() {
  if (guest != nullptr) guest->changed_user = true;
}

void before_loading(const char* path, int flags) {
  if (guest == nullptr) return;
  if ((flags & RTLD_DEEPBIND) != 0) tell(RunMessage::deep_binding);
  if (path != nullptr && file_name(path) == "libjvm.so") guest->awaits_jvm = true;
}

const pthread_attr_t* before_new_thread(const pthread_attr_t* wanted, pthread_attr_t& roomier) {
  host_has_threads = true;
  if (watcher == nullptr || guest->confined) return wanted;
  // A JVM starts a thread once it is loaded, and before it runs any Java.
  if (guest->awaits_jvm.exchange(false)) shared_state().frame_namer = find_jvm_frame_namer();
  const std::size_t least_for_python = before_python_thread();
  void* bottom = nullptr;
  std::size_t size = 0;
  // glibc gives the bottom as the top less the size, and the top is null unless the host brings its own memory.
  if (wanted == nullptr || pthread_attr_getstack(wanted, &bottom, &size) != 0 || size == 0 ||
      reinterpret_cast<std::uintptr_t>(bottom) + size != 0)
    return wanted;
  // jemalloc's thread-local data comes out of the stack, and a sample needs some KiB more.
  constexpr std::size_t small_stack = 128 * 1024;
  constexpr std::size_t room_for_sampling = 32 * 1024;
  roomier = *wanted;
  pthread_attr_setstacksize(&roomier, std::max(least_for_python, size < small_stack ? size + room_for_sampling : size));
  return &roomier;
}

const struct sigaction* stand_in_for(int number, const struct sigaction* action) {
  if (action == nullptr || action->sa_handler != SIG_DFL || !is_signal_for_dumps(number) || guest->confined ||
      !watcher.load()->watches_signal())
    return action;
  // A handler that restores the default does so in order to die of the signal, which is blocked while it runs.
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  return sigismember(&blocked, number) == 1 ? action : &guest->dump_action;
}

bool is_our_handler(int number, sighandler_t handler) {
  return is_signal_for_dumps(number) && handler == guest->dump_action.sa_handler;
}

void after_new_action(int number) {
  // The collector must know at once whether to pass the signal on to the command.
  const int host_errno = errno;
  if (is_signal_for_dumps(number) && guest->is_command) wake_watcher();
  errno = host_errno;
}

pid_t apparent_parent(pid_t parent) {
  const bool adopted =
      guest != nullptr && !guest->is_command && static_cast<std::uint64_t>(parent) == guest->host.settings.runner;
  return adopted ? 1 : parent;
}

ProgramStart before_program_start() {
  if (guest == nullptr) return {};
  if (guest->confined) return {&guest->host.settings, true};
  // Another user, or a chroot, may not have our library.
  const bool can_load = access(guest->library_path.c_str(), R_OK) == 0;
  return {&guest->host.settings, false,
          static_cast<std::uint8_t>((guest->changed_user ? RunMessage::changed_user : 0) |
                                    (can_load ? 0 : RunMessage::cannot_load_guest)),
          guest->settled_starts};
}

// A peak ends with a free, and may last far less than the watcher sleeps. So a thread that has grown waits for it.
// Every free of a page-sized buffer comes here too, so the usual way out makes no call.
void before_sampled_free() {
  Watcher* const found = watcher;
  if (found == nullptr) return;
  const std::int64_t held = held_by_thread();
  if (held - thread.checked_at < static_cast<std::int64_t>(found->peak_step())) return;
  const int host_errno = errno;
  if (!guest->confined && (found->has_time_for_peaks() || is_leap(held - thread.checked_at, *found))) {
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
