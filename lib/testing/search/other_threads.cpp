#include "testing/search/other_threads.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <thread>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "runtime/process_record.hpp"
#include "runtime/triggers.hpp"
#include "testing/search/stopped_thread.hpp"
#include "testing/tracking/tracker.hpp"

namespace jeheap::detail {
namespace {

/// glibc calls it SIGSETXID. Its `sigaction` refuses the number, so the kernel is asked directly.
constexpr int stop_signal = 33;

struct KernelAction {
  void (*handler)(int, siginfo_t*, void*);
  unsigned long flags;
  void (*restorer)();
  std::uint64_t mask;
};

constinit KernelAction c_librarys_action = {};
constinit std::span<ThreadView> threads_to_stop;
/// Odd while threads are to stay stopped. They wait on it as a futex.
constinit std::atomic<std::uint32_t> stop_count = 0;
constinit std::atomic<int> threads_in_handler = 0;

void on_stop_signal(int number, siginfo_t* info, void* context) {
  if (info->si_code != SI_QUEUE) return c_librarys_action.handler(number, info, context);
  const int host_errno = errno;
  ++threads_in_handler;
  if (const std::uint32_t stop = stop_count; stop % 2 == 1) {
    const auto own = std::ranges::find(threads_to_stop, own_thread_id(), &ThreadView::id);
    const bool is_listed = own != threads_to_stop.end();
    if (is_listed && thread_tracking.is_moving) {
      std::atomic_ref(own->declined) = true;
    } else {
      const WaitingPlace place = is_listed ? own->waiting : WaitingPlace();
      if (is_listed) std::atomic_ref(own->context) = static_cast<const ucontext_t*>(context);
      while (stop_count == stop) syscall(SYS_futex, &stop_count, FUTEX_WAIT_PRIVATE, stop, nullptr);
      repeat_interrupted_wait(*static_cast<ucontext_t*>(context), place);
    }
  }
  --threads_in_handler;
  errno = host_errno;
}

bool exists(pid_t thread) { return thread_exists(getpid(), thread); }

void ask_to_stop(pid_t thread) {
  // glibc's handler ignores this code, so a signal that arrives after we have put it back does nothing.
  siginfo_t info = {};
  info.si_code = SI_QUEUE;
  syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, stop_signal, &info);
}

/// Returns false if it has neither stopped, nor ended, nor is held up in the kernel.
bool await_stop(ThreadView& thread, Clock::time_point start) {
  using namespace std::chrono_literals;
  for (; std::atomic_ref(thread.context).load() == nullptr; std::this_thread::sleep_for(20us)) {
    if (!exists(thread.id)) return true;
    const Clock::duration waited = Clock::now() - start;
    if (std::atomic_ref(thread.declined).exchange(false)) {
      // It may be waiting for a lock that a stopped thread has.
      if (waited > 10ms) return false;
      ask_to_stop(thread.id);
    }
    // The parent of a `vfork` takes no signal for a while, and nor does one that waits for a disk.
    const Address stack_pointer = waited > 100ms ? waiting_place_of(thread.id).stack_pointer : 0;
    if (std::atomic_ref(thread.context).load() != nullptr) break;
    if (stack_pointer != 0 || waited > 2s) return stack_pointer != 0 && stack_pointer == thread.waiting.stack_pointer;
  }
  return true;
}

// Threads that the kernel runs for io_uring have no record, and are not among those that a search lists.
bool has_unlisted_thread(std::span<const ThreadView> threads, std::size_t never_listed) {
  struct stat folder = {};
  const auto listed = std::ranges::count_if(threads, exists, &ThreadView::id);
  return stat("/proc/self/task", &folder) == 0 && folder.st_nlink - 2 > static_cast<std::size_t>(listed) + never_listed;
}

}  // namespace

WaitingPlace waiting_place_of(pid_t thread) {
  std::array<char, 256> text = {};
  fmt::format_to_n(text.data(), text.size() - 1, "/proc/self/task/{}/syscall", thread);
  const Descriptor file(open(text.data(), O_RDONLY | O_CLOEXEC));
  const ssize_t size = read(file.get(), text.data(), text.size());
  // The line has the call's number, its arguments, the stack pointer and the program counter; or the word "running".
  std::string_view line(text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  line = take_until(line, '\n');
  WaitingPlace place{to_number(take_word(line)).value_or(~std::uint64_t{0})};
  for (std::size_t i = 0; const auto word = to_number(take_word(line), 16); ++i) {
    if (i < place.arguments.size()) place.arguments[i] = *word;
    place.stack_pointer = std::exchange(place.return_address, *word);
  }
  return place;
}

bool is_another_thread_running() {
  return std::ranges::any_of(ProcFolder::threads_of(getpid()), [](pid_t id) {
    const std::string state = id == own_thread_id() ? "" : ProcFolder::status_of(id, "State");
    return state.starts_with('R') || state.starts_with('D');
  });
}

StoppedThreads::StoppedThreads(std::span<ThreadView> threads) {
  const auto runs_no_code_of_ours = [&](pid_t id) {
    return std::ranges::count(threads, id, &ThreadView::id) == 0 &&
           (ProcFolder::status_of(id, "State").starts_with('Z') ||
            ProcFolder::status_of(id, "Name").starts_with("iou-"));
  };
  const auto never_listed =
      static_cast<std::size_t>(std::ranges::count_if(ProcFolder::threads_of(getpid()), runs_no_code_of_ours));
  // glibc has set its handler by the time that there is a second thread. Ours takes its way of returning.
  syscall(SYS_rt_sigaction, stop_signal, nullptr, &c_librarys_action, sizeof(KernelAction::mask));
  // Where it is unused, as on aarch64, glibc passes whatever was on its stack, and that could hold a lost object.
  constexpr unsigned long has_restorer = 0x0400'0000;
  if ((c_librarys_action.flags & has_restorer) == 0) c_librarys_action.restorer = nullptr;
  const KernelAction ours{on_stop_signal, c_librarys_action.flags, c_librarys_action.restorer, ~std::uint64_t{0}};
  if (c_librarys_action.handler == nullptr) return;
  syscall(SYS_rt_sigaction, stop_signal, &ours, nullptr, sizeof(KernelAction::mask));
  for (ThreadView& thread : threads) thread.waiting = waiting_place_of(thread.id);
  threads_to_stop = threads;
  ++stop_count;
  const auto is_other = [](const ThreadView& thread) { return thread.id != own_thread_id(); };
  for (const ThreadView& thread : threads) {
    if (is_other(thread)) ask_to_stop(thread.id);
  }
  const Clock::time_point start = Clock::now();
  is_whole_ = std::ranges::all_of(threads,
                                  [&](ThreadView& thread) { return !is_other(thread) || await_stop(thread, start); }) &&
              !has_unlisted_thread(threads, never_listed);
}

StoppedThreads::~StoppedThreads() {
  if (stop_count % 2 == 0) return;
  ++stop_count;
  syscall(SYS_futex, &stop_count, FUTEX_WAKE_PRIVATE, INT_MAX);
  while (threads_in_handler != 0) std::this_thread::yield();
  syscall(SYS_rt_sigaction, stop_signal, &c_librarys_action, nullptr, sizeof(KernelAction::mask));
}

}  // namespace jeheap::detail
