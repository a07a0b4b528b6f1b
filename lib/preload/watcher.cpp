#include "preload/watcher.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include "base/fail.hpp"
#include "base/gap_mark.hpp"
#include "base/threads.hpp"
#include "preload/jvm_frames.hpp"
#include "preload/system_calls.hpp"
#include "runtime/process_facts.hpp"
#include "runtime/shared_state.hpp"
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

// A script starts many small programs, and a server may fork for each connection. Such a process leaves no dump at its
// peak or exit unless it gained this many samples' worth: 1 MiB by default, or 4 MiB if it was brief.
constexpr std::uint64_t least_samples = 2;
constexpr std::uint64_t least_samples_if_brief = 8;
constexpr auto brief_life = 1s;
constexpr auto first_sleep = 50ms;

bool host_handles(int signal) {
  struct sigaction action = {};
  return !SignalWatch::is_unclaimed(signal) && sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN;
}

bool has_memory_limit() {
  return std::ranges::any_of(std::array{RLIMIT_AS, RLIMIT_DATA}, [](auto resource) {
    rlimit limit = {};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  });
}

bool take_own_descriptors() {
  if (syscall(close_range_call, 0, ~0U, close_range_unshare) != 0) return false;
  // A message from jemalloc must not land in a dump. A chroot may have no /dev/null, and nothing can be written to
  // these.
  for (int standard = 0; standard < 3; ++standard) open("/", O_PATH | O_CLOEXEC);
  return true;
}

// The main thread has exited, and still counts.
bool is_last_thread() {
  const std::string status = read_if_present("/proc/self/status").value_or("");
  return contains(status, "\nState:\tZ") && contains(status, "\nThreads:\t2\n");
}

timespec to_timespec(std::chrono::nanoseconds time) { return {time / 1s, (time % 1s).count()}; }

}  // namespace

MapPrefix own_map_prefix() {
  std::array<char, 32> path = {};
  fmt::format_to_n(path.data(), path.size() - 1, "/tmp/perf-{}.map", getpid());
  struct stat status = {};
  return {static_cast<std::uint64_t>(getpid()),
          lstat(path.data(), &status) == 0 ? static_cast<std::uint64_t>(status.st_size) : 0};
}

// A signal that the host handles or ignores is the host's. A handler that it sets later takes the signal over too.
Watcher::Watcher(const WatchedHost& host, const Watcher* parent)
    : host_(host),
      is_command_(parent == nullptr && static_cast<std::uint64_t>(syscall(SYS_getppid)) == host.settings.runner),
      watches_signal_(SignalWatch::is_unclaimed(static_cast<int>(host.settings.signal))),
      forked_at_(parent != nullptr && host.settings.log != 0 ? std::optional(next_log_time(host.heaps.all[0]))
                                                             : std::nullopt),
      inherited_(parent != nullptr ? parent->last_seen_.load() : 0),
      brief_gain_(is_command_ ? 0
                  : parent != nullptr && parent->brief_gain_ != 0
                      ? parent->brief_gain_
                      : least_samples_if_brief * host.heaps.all[0].sample_interval()),
      last_seen_(inherited_),
      link_(host.settings),
      signal_(watches_signal_ ? static_cast<int>(host.settings.signal) : 0),
      timer_(std::chrono::milliseconds(host.settings.every_ms)),
      peak_(least_peak_step, peak_step_share) {
  is_called_ = 0;
}

void Watcher::start(bool own_descriptors) {
  own_descriptors_ = own_descriptors;
  const BlockedSignals leave_signals_to_the_host;
  const auto body = [](void* self) -> void* { return static_cast<Watcher*>(self)->run(), nullptr; };
  const Unprofiled own_work;
  // The default follows ulimit -s, which may be too little for us, or much of a limited address space.
  constexpr std::size_t stack_size = 2U << 20U;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_size);
  running_ = true;
  // The host's thread-local data comes out of the stack, and may not fit.
  if (pthread_create(&thread_, &attributes, body, this) != 0 && pthread_create(&thread_, nullptr, body, this) != 0)
    running_ = false;
  pthread_attr_destroy(&attributes);
  // The host may use up its address space next, and there would then be no room to wake up in.
  if (has_memory_limit()) request_and_wait(check_peak);
}

bool Watcher::stop() {
  if (!running_) return false;
  request(leave);
  pthread_join(thread_, nullptr);
  // The kernel counts a thread for a moment longer. A tracer could make that last.
  for (int tries = 0; tries < 1000 && thread_exists(owner_, thread_id_); ++tries) usleep(100);
  return true;
}

void Watcher::request(unsigned what) {
  requests_ |= what;
  call();
}

void Watcher::request_and_wait(unsigned what) {
  if (!running_ || is_own_thread()) return;
  requests_ |= what;
  const std::uint32_t wanted = rounds_begun_ + 1;
  call();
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

void Watcher::call() {
  is_called_ = 1;
  syscall(SYS_futex, &is_called_, FUTEX_WAKE_PRIVATE, 1);
}

void Watcher::run() {
  thread_id_ = own_thread_id();
  prctl(PR_SET_NAME, "jeheap");
  for (bool is_set_up = false; running_;) {
    // A short program's peak is brief, so the young are looked at more often.
    const Clock::time_point now = Clock::now();
    const Clock::duration pause = is_awake_     ? std::clamp<Clock::duration>((now - started_) / 20, 10ms, 200ms)
                                  : is_command_ ? 1ms
                                                : first_sleep;
    const Clock::time_point until = std::min(now + pause, exit_dumped_ ? Clock::time_point::max() : timer_.next());
    const timespec wait = to_timespec(std::max(until, now) - now);
    syscall(SYS_futex, &is_called_, FUTEX_WAIT_PRIVATE, 0, &wait);
    is_called_ = 0;

    const std::uint32_t round = ++rounds_begun_;
    unsigned requests = requests_.exchange(0);
    if (!is_set_up && requests != leave) is_set_up = wake_up();
    // The main thread can also end by a bare system call, of which we hear nothing.
    const bool is_new_second = each_second_.fires();
    if ((!own_descriptors_ || is_new_second) && is_set_up && is_last_thread()) requests |= at_exit | write_log | leave;
    try {
      if (is_set_up) serve(requests);
      if (is_set_up && (is_new_second || told_of_handler_ || is_command_)) keep_in_touch();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the host may free some before the next round
    } catch (const std::exception& error) {
      report(error.what());
    }
    if (!is_set_up) timer_.fires();
    if ((requests & leave) != 0) running_ = false;
    // A descriptor among the host's could be closed or replaced at any moment, so it is not kept.
    if (!running_ || !own_descriptors_) link_.close();
    if (!link_.is_open()) told_of_handler_.reset();
    rounds_done_ = round;
    syscall(SYS_futex, &rounds_done_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }
}

bool Watcher::wake_up() {
  is_awake_ = true;
  if (!has_room_to_work()) return false;
  own_descriptors_ = own_descriptors_ && take_own_descriptors();
  host_.heaps.all[0].write("thread.prof.active", false);
  return true;
}

void Watcher::serve(unsigned requests) {
  for (const RunMessage::Notice notice :
       {RunMessage::filters_calls, RunMessage::deep_binding, RunMessage::recursion_error}) {
    if ((requests & to_tell(notice)) != 0) send(RunMessage::Kind::notice, notice);
  }
  if (const bool asked = link_.take_dump_request(); signal_.fires() || asked) hand_over(take_dump(), by_signal);
  if ((requests & write_log) != 0 && host_.settings.log != 0) save_log();
  if ((requests & at_exit) != 0 && !std::exchange(exit_dumped_, true) && !is_trivial()) hand_over(take_dump(), by_exit);
  if (exit_dumped_) return;
  if (timer_.fires() || ((requests & last_dump) != 0 && !is_trivial())) dump_on_time();
  if ((requests & check_peak) != 0 || has_time_for_peaks()) look_for_peak();
}

// If the collector is gone, only this process can tell whoever reads the dumps that it went on. A service manager ends
// the collector together with the service, so the first few losses do not count.
void Watcher::dump_on_time() {
  constexpr unsigned most_lost = 3;
  std::filesystem::path mark;
  if (lost_in_a_row_++ >= most_lost) mark = leave_gap_mark(host_.settings.directory, host_.settings.runner);
  hand_over(take_dump(), by_timer);
  lost_in_a_row_ = 0;
  if (!mark.empty()) unlink(mark.c_str());
}

// The collector takes a process that it has not heard from for one that is not profiled.
void Watcher::keep_in_touch() {
  const bool handled = host_handles(static_cast<int>(host_.settings.signal));
  if (told_of_handler_ != handled && link_.ask(RunMessage::Kind::hello, handled ? 1 : 0)) told_of_handler_ = handled;
}

void Watcher::report(const char* failure) try {
  if (!first_failure_.empty()) return;
  first_failure_ = fmt::format("jeheap: warning: process {}: {}\n", owner_, failure);
  if (!link_.ask(RunMessage::Kind::failure, 0, -1, std::array{std::string_view(failure)}))
    failure_ = first_failure_.c_str();
} catch (const std::bad_alloc&) {
  failure_ = "jeheap: warning: there was too little memory left to take a dump.\n";
}

void Watcher::look_for_peak() {
  // Looking may take a fiftieth of the time. Up to ten seconds' worth of that can be saved up and spent in one go.
  const AtScopeExit charge([this, start = Clock::now()] {
    const Clock::time_point now = Clock::now();
    next_peak_ = std::max(next_peak_.load(), now - 10s) + 50 * (now - start);
  });
  const std::uint64_t bytes = host_.heaps.allocated_bytes();
  // What a forked child starts with is its parent's, and is no peak. It may have grown before this first look.
  if (!std::exchange(has_looked_, true)) peak_.start_from(std::min(bytes, inherited_));
  last_seen_ = bytes;
  if (peak_.fires(bytes) && !is_trivial()) {
    peak_profiled_ = dump_peak();
    peak_allocated_ = bytes;
    peak_retries_ = peak_profiled_ < least_explained_share * static_cast<double>(bytes) ? most_peak_retries : 0;
  } else if (peak_retries_ > 0 && bytes + peak_.step() < peak_allocated_) {
    // The dump may have been taken inside a realloc, when the allocator counted both blocks and the profile had only
    // the old one. The old one is now gone, and what remains may be more than the dump showed.
    --peak_retries_;
    const double more = peak_profiled_ + static_cast<double>(peak_.step());
    if (static_cast<double>(bytes) < more || dump_peak(more) < more) return;
    peak_retries_ = 0;
    peak_.start_from(bytes);
  }
}

// Returns the bytes that the dump's samples stand for. It is not kept if they are under `at_least`.
double Watcher::dump_peak(double at_least) {
  const MemoryFile dump = take_dump();
  const double bytes = host_.heaps.profiled_bytes(dump.text());
  if (bytes >= at_least) hand_over(dump, by_peak);
  return bytes;
}

bool Watcher::is_trivial() const {
  if (has_dumped_ || is_command_) return false;
  const std::uint64_t least =
      Clock::now() - started_ < brief_life ? brief_gain_ : brief_gain_ / least_samples_if_brief * least_samples;
  return host_.heaps.allocated_bytes() < inherited_ + least;
}

MemoryFile Watcher::take_dump() {
  return host_.heaps.dump([this] {
    if (std::string maps = own_maps(); !maps.empty()) return maps;
    MemoryFile maps;
    send(RunMessage::Kind::fill_maps, 0, maps.descriptor());
    return std::string(maps.reread());
  });
}

void Watcher::hand_over(const MemoryFile& dump, Trigger trigger) {
  has_dumped_ = true;
  if (const std::string names = jvm_code_names(); names.size() != names_sent_) {
    MemoryFile file;
    file.append(names);
    send(RunMessage::Kind::code_names, 0, file.descriptor());
    names_sent_ = names.size();
  }
  std::string maps;
  for (const MapPrefix& map : host_.ancestors) {
    if (map.bytes != 0) maps += fmt::format("{} {} ", map.pid, map.bytes);
  }
  maps += fmt::format("{} {}", owner_, own_map_prefix().bytes);
  const auto place = std::ranges::find(run_triggers, trigger.label, &Trigger::label) - run_triggers.begin();
  send(RunMessage::Kind::dump, static_cast<std::uint8_t>(place), dump.descriptor(), maps);
}

void Watcher::send(RunMessage::Kind kind, std::uint8_t detail, int file, std::string_view text) {
  if (link_.ask(kind, detail, file, std::array{text})) return;
  fail(ErrorCode::io,
       "its dumps are lost, as jeheap's collector has ended or cannot be reached. Start it again under `jeheap run`.");
}

void Watcher::save_log() {
  const MemoryFile log = finish_log(host_.heaps.all[0], forked_at_);
  // A script's small programs free nothing that was sampled.
  if (!is_command_ && !contains(log.text(), "alloc_thread")) return;
  send(RunMessage::Kind::log, 0, log.descriptor());
  has_dumped_ = true;  // There must be a dump to name the log's addresses by.
}

}  // namespace jeheap::detail
