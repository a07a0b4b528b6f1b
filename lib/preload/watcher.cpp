#include "preload/watcher.hpp"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>

#include "base/fail.hpp"
#include "preload/log_file.hpp"
#include "runtime/process_facts.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::detail {
namespace {

using namespace std::chrono_literals;

// A new peak is one that is 5% and 1 MiB above the last, so a heap that grows to 1 GiB costs about 100 dumps.
constexpr std::uint64_t least_peak_step = 1U << 20U;
constexpr double peak_step_share = 0.05;
// Inside a realloc that moves its block, the new block is more than half of the two.
constexpr double least_explained_share = 0.8;
// jemalloc records the new block only once it has given back the old one's pages, which can outlast a few looks.
constexpr int most_peak_retries = 8;

// A signal that the host handles or ignores is the host's. A handler that it sets later takes the signal over too.
int signal_to_watch(const RunSettings& settings) {
  const auto number = static_cast<int>(settings.signal);
  return SignalWatch::is_unclaimed(number) ? number : 0;
}

void take_own_descriptors() {
  if (syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) != 0) return;
  // So that a message from jemalloc cannot land in a dump.
  for (int standard = 0; standard < 3; ++standard) open("/dev/null", O_RDWR | O_CLOEXEC);
}

// The main thread has exited, and still counts.
bool is_last_thread() {
  const std::string status = read_if_present("/proc/self/status").value_or("");
  return contains(status, "\nState:\tZ") && contains(status, "\nThreads:\t2\n");
}

timespec to_timespec(std::chrono::nanoseconds time) { return {time / 1s, (time % 1s).count()}; }

}  // namespace

Watcher::Watcher(const RunSettings& settings, const std::vector<MapPrefix>& inherited, const Watcher* parent)
    : settings_(settings),
      is_command_(static_cast<std::uint64_t>(getppid()) == settings.runner),
      forked_at_(inherited.empty() ? std::nullopt : std::optional(std::chrono::system_clock::now())),

      last_seen_(parent != nullptr ? parent->last_seen_.load() : 0),
      map_(settings.directory, inherited),
      signal_(signal_to_watch(settings)),
      timer_(std::chrono::milliseconds(settings.every_ms)),
      peak_(least_peak_step, peak_step_share) {
  sem_init(&wake_, 0, 0);
}

void Watcher::start(bool own_descriptors) {
  own_descriptors_ = own_descriptors;
  const BlockedSignals leave_signals_to_the_host;
  const auto body = [](void* self) -> void* { return static_cast<Watcher*>(self)->run(), nullptr; };
  const Unprofiled own_work;
  running_ = true;
  if (pthread_create(&thread_, nullptr, body, this) != 0) running_ = false;
}

bool Watcher::stop() {
  if (!running_) return false;
  request(leave);
  pthread_join(thread_, nullptr);
  // The kernel counts a thread for a moment longer. A tracer could make that last.
  for (int tries = 0; tries < 1000 && tgkill(owner_, thread_id_, 0) == 0; ++tries) usleep(100);
  return true;
}

void Watcher::request(unsigned what) {
  requests_ |= what;
  sem_post(&wake_);
}

void Watcher::request_and_wait(unsigned what) {
  if (!running_ || is_own_thread()) return;
  requests_ |= what;
  const std::uint32_t wanted = rounds_begun_ + 1;
  sem_post(&wake_);
  // A large dump takes long, so give up only on a thread that is getting nowhere, as when the caller holds its lock.
  clockid_t clock = {};
  if (pthread_getcpuclockid(thread_, &clock) != 0) return;
  timespec worked = {};
  Clock::time_point deadline = Clock::now() + 5s;
  for (std::uint32_t done = rounds_done_; done < wanted && running_ && Clock::now() < deadline; done = rounds_done_) {
    const timespec pause = to_timespec(100ms);
    syscall(SYS_futex, &rounds_done_, FUTEX_WAIT_PRIVATE, done, &pause);
    const timespec before = worked;
    if (clock_gettime(clock, &worked) == 0 && worked.tv_nsec != before.tv_nsec) deadline = Clock::now() + 5s;
  }
}

void Watcher::run() {
  thread_id_ = gettid();
  if (own_descriptors_) take_own_descriptors();
  const Unprofiled own_work;
  pthread_setname_np(pthread_self(), "jeheap");
  while (running_) {
    // A short program's peak is brief, so the young are looked at more often.
    const Clock::time_point now = Clock::now();
    const Clock::time_point until = std::min(now + std::clamp<Clock::duration>((now - started_) / 20, 10ms, 200ms),
                                             exit_dumped_ ? Clock::time_point::max() : timer_.next());
    const timespec deadline = to_timespec(until.time_since_epoch());
    sem_clockwait(&wake_, CLOCK_MONOTONIC, &deadline);

    const std::uint32_t round = ++rounds_begun_;
    unsigned requests = requests_.exchange(0);
    if (!own_descriptors_ && is_last_thread()) requests |= at_exit | write_log | leave;
    try {
      serve(requests);
    } catch (const std::exception& error) {
      if (first_failure_.empty()) {
        first_failure_ = fmt::format("jeheap: warning: process {}: {}\n", owner_, error.what());
        failure_ = first_failure_.c_str();
      }
    }
    if ((requests & leave) != 0) running_ = false;
    rounds_done_ = round;
    syscall(SYS_futex, &rounds_done_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }
}

void Watcher::serve(unsigned requests) {
  if (signal_.fires()) dump(by_signal);
  if ((requests & write_log) != 0 && settings_.log != 0) save_log();
  if ((requests & at_exit) != 0 && !std::exchange(exit_dumped_, true) && !is_trivial()) dump(by_exit);
  if ((requests & write_log) != 0 && folder_) map_.update();
  if (exit_dumped_) return;
  if (timer_.fires()) dump(by_timer);
  if ((requests & check_peak) != 0 || has_time_for_peaks()) look_for_peak();
}

void Watcher::look_for_peak() {
  // Looking may take a fiftieth of the time. Up to ten seconds' worth of that can be saved up and spent in one go.
  const AtScopeExit charge([this, start = Clock::now()] {
    const Clock::time_point now = Clock::now();
    next_peak_ = std::max(next_peak_.load(), now - 10s) + 50 * (now - start);
  });
  const std::uint64_t bytes = allocated_bytes();
  // What a forked child starts with is its parent's, and is no peak. It may have grown before this first look.
  if (!std::exchange(has_looked_, true)) peak_.start_from(std::min(bytes, last_seen_.load()));
  last_seen_ = bytes;
  if (peak_.fires(bytes) && !is_trivial()) {
    peak_profiled_ = folder().replace_peak();
    peak_allocated_ = bytes;
    peak_retries_ = peak_profiled_ < least_explained_share * static_cast<double>(bytes) ? most_peak_retries : 0;
    map_.update();
  } else if (peak_retries_ > 0 && bytes + peak_.step() < peak_allocated_) {
    // The dump may have been taken inside a realloc, when the allocator counted both blocks and the profile had only
    // the old one. The old one is now gone, and what remains may be more than the dump showed.
    --peak_retries_;
    const double more = peak_profiled_ + static_cast<double>(peak_.step());
    if (static_cast<double>(bytes) < more || folder().replace_peak(more) < more) return;
    peak_retries_ = 0;
    peak_.start_from(bytes);
  }
}

// A script starts many small programs, which would each leave a dump of under two samples at their peak and exit.
bool Watcher::is_trivial() const {
  return !folder_ && !is_command_ && allocated_bytes() / 2 < find_jemalloc().sample_interval();
}

DumpFolder& Watcher::folder() {
  if (folder_) return *folder_;
  return folder_.emplace(FolderOptions{.directory = settings_.directory,
                                       .capture = {.labels = {{"run", std::to_string(settings_.runner)}}},
                                       .keep_files = settings_.keep_files,
                                       .keep_bytes = settings_.keep_bytes,
                                       .thin_history = true});
}

void Watcher::dump(Trigger trigger) {
  folder().write(trigger);
  map_.update();
}

void Watcher::save_log() {
  // A script's small programs free nothing that was sampled. With a log there must be a dump, to name it by.
  if (finish_log(settings_, forked_at_, is_command_)) folder();
}

}  // namespace jeheap::detail
