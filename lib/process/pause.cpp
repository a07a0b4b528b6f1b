#include "process/pause.hpp"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <future>
#include <map>
#include <thread>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "runtime/process_record.hpp"
#include "runtime/triggers.hpp"

namespace jeheap::detail {
namespace {

using namespace std::chrono_literals;

#ifdef __aarch64__
constexpr std::array<std::uint32_t, 4> register_sets = {NT_PRSTATUS, NT_ARM_TLS, NT_FPREGSET, NT_ARM_SVE};
#else
constexpr std::array<std::uint32_t, 2> register_sets = {NT_PRSTATUS, NT_X86_XSTATE};
#endif

char state_of(pid_t thread) {
  const std::string state = ProcFolder::status_of(thread, "State");
  return state.empty() ? 'X' : state[0];
}

bool has_ended(char state) { return state == 'Z' || state == 'X'; }

/// The threads that we trace. It never waits for them with `wait`, which would take a signal that one of them was about
/// to get, and lose it if we were then killed.
class Tracees : Pinned {
 public:
  Tracees(pid_t pid, std::string_view name) : pid_(pid), name_(name) {}

  // A thread that has not stopped cannot be detached. The kernel does that when the tracing thread ends.
  ~Tracees() {
    for (const auto& [id, stop] : threads_) ptrace(PTRACE_DETACH, id, nullptr, std::intptr_t{stop.signal});
  }

  /// Tracing alone does not stop it. Another reader is soon done, so this waits for one a little.
  void trace_first() {
    for (int tries = 0; threads_.empty(); ++tries) {
      if (tries > 0) std::this_thread::sleep_for(10ms);
      const std::vector<pid_t> all = ProcFolder::threads_of(pid_);
      const auto first = std::ranges::find_if(all, [](pid_t id) { return !has_ended(state_of(id)); });
      if (first == all.end()) fail_to_reach(pid_, name_, ESRCH);
      constexpr int patience = 50;
      if (ptrace(PTRACE_SEIZE, *first, nullptr, nullptr) == 0)
        threads_[*first];
      else if (tries == patience)
        fail_to_reach(*first, name_, errno);
    }
  }

  // A thread may start another until it stops, so this goes on until none is new.
  void stop_all(Clock::time_point deadline) {
    for (bool any_new = true; any_new;) {
      any_new = false;
      for (const pid_t id : ProcFolder::threads_of(pid_)) {
        if (!threads_.contains(id) && ptrace(PTRACE_SEIZE, id, nullptr, nullptr) != 0) {
          if (const int error = errno; !has_ended(state_of(id))) fail_to_reach(id, name_, error);
          continue;
        }
        if (std::exchange(threads_[id].was_asked, true)) continue;
        ptrace(PTRACE_INTERRUPT, id, nullptr, nullptr);
        any_new = true;
      }
      await_stops(deadline);
    }
  }

  [[nodiscard]] std::vector<TargetThread> registers() const {
    std::vector<TargetThread> all;
    for (const auto& [id, stop] : threads_) {
      if (stop.has_gone) continue;
      TargetThread& thread = all.emplace_back(TargetThread{static_cast<std::uint64_t>(id)});
      for (const std::uint32_t type : register_sets) {
        // This has room for AVX-512's registers.
        std::array<char, 2688> room;
        iovec content = {room.data(), room.size()};
        if (ptrace(PTRACE_GETREGSET, id, std::uintptr_t{type}, &content) == 0)
          thread.take_registers(*Processor::own(), type, {room.data(), content.iov_len});
      }
    }
    if (all.empty()) fail_to_reach(pid_, name_, ESRCH);
    return all;
  }

 private:
  struct Stop {
    bool was_asked = false;
    bool is_still = false;
    bool has_gone = false;
    int signal = 0;  ///< The one that it was about to get.
  };

  void await_stops(Clock::time_point deadline) {
    const Clock::time_point start = Clock::now();
    for (auto& [id, stop] : threads_) {
      while (!stop.is_still) {
        if (siginfo_t why = {}; ptrace(PTRACE_GETSIGINFO, id, nullptr, &why) == 0) {
          stop.signal = why.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : why.si_signo;
          stop.is_still = true;
          break;
        }
        const Clock::time_point now = Clock::now();
        const char state = now - start < 300us ? 'R' : state_of(id);
        stop.has_gone = has_ended(state);
        // One that is stuck in the kernel runs none of the program's code before it stops.
        stop.is_still = stop.has_gone || (state == 'D' && now - start > 20ms);
        if (!stop.is_still && now > deadline) {
          fail(ErrorCode::too_large, "{}: its threads did not stop in time, as the machine is busy. Raise {}.", name_,
               option("ProcessOptions::max_pause"));
        }
        if (now - start < 2ms)
          std::this_thread::yield();
        else
          std::this_thread::sleep_for(50us);
      }
    }
  }

  pid_t pid_;
  std::string_view name_;
  std::map<pid_t, Stop> threads_;
};

// A thread that calls exec waits for the others to be reaped, and meanwhile blocks the tracing of any more of them.
void reap_ended_threads(pid_t pid) {
  for (const pid_t id : ProcFolder::threads_of(pid)) {
    siginfo_t ended = {};
    if (id != pid && state_of(id) == 'Z') waitid(P_PID, static_cast<id_t>(id), &ended, WEXITED | WNOHANG | __WALL);
  }
}

}  // namespace

void fail_to_reach(pid_t pid, std::string_view name, int error) {
  if (error == ESRCH || has_ended(state_of(pid)))
    fail(ErrorCode::no_process, "{}: there is no such process, or it has ended. Check the pid.", name);
  if (const std::string tracer = ProcFolder::status_of(pid, "TracerPid"); tracer != "0") {
    fail(ErrorCode::not_permitted,
         "{}: it is already traced by {} (pid {}), and a process can have only one tracer. End that first.", name,
         ProcFolder::status_of(static_cast<pid_t>(to_number(tracer).value_or(0)), "Name"), tracer);
  }
  const std::string yama = read_if_present("/proc/sys/kernel/yama/ptrace_scope").value_or("0");
  const char* const remedy =
      yama.starts_with('3') ? "Yama forbids all tracing on this machine until it restarts. Read a core file instead."
      : getuid() == 0 ? "Root needs CAP_SYS_PTRACE for that: give the container SYS_PTRACE, or run this on its host."
      : yama.starts_with('0') ? "Run this with sudo. In a container, that also needs the capability SYS_PTRACE."
                              : "Yama lets only root do that (kernel.yama.ptrace_scope), so run this with sudo.";
  fail(ErrorCode::not_permitted, "{}: its memory cannot be read: {}. {}", name, errno_text(error), remedy);
}

Seconds pause_process(pid_t pid, std::string_view name, Seconds limit, const ThreadWork& work) {
  // If we were suspended now, the process would be too.
  const BlockedSignals suspensions({SIGTSTP, SIGTTIN, SIGTTOU});
  Clock::time_point start;
  Clock::time_point end;
  pid_t tracer = 0;
  std::packaged_task<void()> task([&] {
    tracer = own_thread_id();
    const AtScopeExit note_end([&] { end = Clock::now(); });
    run_helper.load()([&] {
      Tracees tracees(pid, name);
      tracees.trace_first();
      start = Clock::now();
      tracees.stop_all(start + std::chrono::duration_cast<Clock::duration>(limit));
      work(tracees.registers());
    });
  });
  std::future<void> done = task.get_future();
  std::thread thread(std::move(task));
  while (done.wait_for(100ms) != std::future_status::ready) reap_ended_threads(pid);
  thread.join();
  // The kernel lets the last ones go a moment after the join.
  for (int tries = 0; tries < 1000 && thread_exists(getpid(), tracer); ++tries) std::this_thread::sleep_for(50us);
  done.get();
  return end - start;
}

}  // namespace jeheap::detail
