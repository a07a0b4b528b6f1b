#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <jeheap/monitor.hpp>
#include <optional>
#include <thread>

#include <semaphore>
#include "base/fail.hpp"
#include "base/scoped.hpp"
#include "base/text.hpp"
#include "process/sample_ages.hpp"
#include "runtime/dump_folder.hpp"
#include "runtime/process_facts.hpp"
#include "runtime/setup_problems.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::inline v1 {

using namespace detail;

namespace {

MonitorOptions checked(MonitorOptions options) {
  const auto require = [](bool condition, std::string_view rule) {
    if (!condition) fail(ErrorCode::invalid_argument, "in the monitor's options, {}.", rule);
  };
  require(options.threshold_share >= 0 && options.threshold_share <= 1, "threshold_share must be from 0 to 1");
  require(options.poll.count() > 0 && options.every.count() >= 0, "poll must be above 0, and every must not be below");
  require(!options.prefix.empty() && !contains(options.prefix, "/"),
          "prefix must be a file name; put the rest in directory");
  require_profiling();
  return options;
}

template <typename Action>
void ignoring_exceptions(Action action) noexcept {
  try {
    action();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the monitor must never end its host
  }
}

}  // namespace

struct Monitor::State {
  const MonitorOptions options;
  const pid_t owner = getpid();
  DumpFolder folder{{options.directory, options.prefix, options.capture, options.keep_files, options.keep_bytes,
                     options.thin_history, read_own_ages}};
  std::optional<SignalWatch> signal{options.signal};

  std::mutex mutex;
  std::condition_variable wake;
  bool stopping = false;
  std::thread thread;
  std::binary_semaphore started{0};

  // Only the thread uses these.
  Timer timer{options.every};
  PeakWatch peak{options.peak_step};
  Threshold threshold{options.threshold_bytes, options.threshold_share};
  Clock::time_point next_dump;
  Clock::time_point next_threshold;
  bool abandoned = false;  ///< A callback has destroyed the monitor, so the thread must delete this state.

  explicit State(MonitorOptions chosen) : options(checked(std::move(chosen))) {
    if (options.peak_step != 0) peak.start_from(allocated_bytes());
  }

  void write(Trigger trigger) {
    next_dump = Clock::now() + options.min_gap;
    const std::filesystem::path path = folder.write(trigger);
    if (options.on_dump) ignoring_exceptions([&] { options.on_dump(path); });
  }

  void check_triggers() {
    const Clock::time_point now = Clock::now();
    // A threshold may be the last chance before the process is killed, so no other dump delays it.
    if (threshold.fires() && now >= next_threshold) {
      next_threshold = now + options.min_gap;
      write(by_threshold);
      return threshold.disarm();
    }
    if (now < next_dump) return;
    if (signal && signal->fires()) return write(by_signal);
    if (options.peak_step != 0 && peak.fires(allocated_bytes())) return write(by_peak);
    if (timer.fires()) write(by_timer);
  }

  void check_and_report() {
    try {
      check_triggers();
    } catch (const Error& error) {
      if (options.on_error) options.on_error(error);
    } catch (const std::bad_alloc&) {
      if (options.on_error) options.on_error(Error(ErrorCode::io, "there is too little memory left to take a dump."));
    }
  }

  void run() {
    const Unprofiled own_work;
    started.release();
    pthread_setname_np(pthread_self(), "jeheap-monitor");
    // The constructor holds the lock until it has stored this thread, which a callback that destroys the monitor needs.
    std::unique_lock lock(mutex);
    for (bool stop = false; !stop;) {
      lock.unlock();
      ignoring_exceptions([&] { check_and_report(); });
      if (abandoned) return delete this;
      lock.lock();
      const Clock::time_point until = std::min(Clock::now() + options.poll, std::max(timer.next(), next_dump));
      stop = wake.wait_until(lock, until, [&] { return stopping; });
    }
  }
};

Monitor::Monitor(MonitorOptions options) {
  const Unprofiled own_work;
  state_ = std::make_unique<State>(std::move(options));
  const BlockedSignals leave_signals_to_the_host;
  const std::lock_guard lock(state_->mutex);
  if (!has_room_to_work())
    fail(ErrorCode::io, "there is too little memory left for the monitor's thread. Raise ulimit -v.");
  state_->thread = std::thread([state = state_.get()] { state->run(); });
  // The host may use up its address space next, and jemalloc would then crash in setting the thread up.
  state_->started.acquire();
}

Monitor::~Monitor() {
  if (state_->owner != getpid()) {
    // In a forked child the thread is gone, and may have held the locks, so the rest cannot be destroyed.
    state_.release()->signal.reset();
    return;
  }
  if (state_->thread.get_id() == std::this_thread::get_id()) {
    // A thread cannot wait for itself, and the callback that is running is part of the state.
    state_->signal.reset();
    state_->thread.detach();
    state_.release()->abandoned = true;
    return;
  }
  {
    const std::lock_guard lock(state_->mutex);
    state_->stopping = true;
  }
  state_->wake.notify_one();
  state_->thread.join();
}

std::filesystem::path Monitor::dump_now() {
  if (state_->owner != getpid())
    fail(ErrorCode::invalid_argument, "this monitor belongs to the parent process. Make another in the child.");
  return unprofiled(&DumpFolder::write, state_->folder, by_request);
}

}  // namespace jeheap::inline v1
