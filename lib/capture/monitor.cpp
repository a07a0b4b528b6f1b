#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <jeheap/monitor.hpp>
#include <optional>
#include <thread>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "capture/status.hpp"
#include "runtime/dump_folder.hpp"
#include "runtime/process_facts.hpp"
#include "runtime/signal_watch.hpp"

namespace jeheap::inline v1 {

using namespace detail;
using Clock = std::chrono::steady_clock;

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

// A thread inherits its creator's mask, and this one must take none of the host's signals.
template <typename Work>
std::thread start_without_signals(Work work) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const auto restore = [](const sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<sigset_t, decltype(restore)> guard(&before, restore);
  return std::thread(work);
}

}  // namespace

struct Monitor::State {
  const MonitorOptions options;
  const pid_t owner = getpid();
  DumpFolder folder{options};
  std::optional<SignalWatch> signal{options.signal};
  std::mutex mutex;
  std::condition_variable wake;
  bool stopping = false;
  std::thread thread;

  // Only the thread uses these.
  Clock::time_point next_timer = Clock::now() + options.every;
  Clock::time_point next_dump;
  Clock::time_point next_threshold;
  std::uint64_t peak = options.peak_step != 0 ? allocated_bytes() : 0;
  bool threshold_armed = true;

  explicit State(MonitorOptions chosen) : options(checked(std::move(chosen))) {}

  // 1 at the threshold.
  [[nodiscard]] double threshold_level() const {
    const double by_bytes = options.threshold_bytes == 0
                                ? 0
                                : static_cast<double>(resident_bytes()) / static_cast<double>(options.threshold_bytes);
    return std::max(by_bytes, options.threshold_share == 0 ? 0 : memory_pressure() / options.threshold_share);
  }

  void write(char kind, std::string_view trigger) {
    next_dump = Clock::now() + options.min_gap;
    const std::filesystem::path path = folder.write(kind, trigger);
    if (options.on_dump) ignoring_exceptions([&] { options.on_dump(path); });
  }

  void check_triggers() {
    const Clock::time_point now = Clock::now();
    const double level = threshold_level();
    threshold_armed = threshold_armed || level < 0.9;
    if (threshold_armed && level >= 1 && now >= next_threshold) {
      next_threshold = now + options.min_gap;
      write('u', "threshold");
      threshold_armed = false;  // only once it is written, so that a failure is tried again
      return;
    }
    if (now < next_dump) return;
    if (signal && signal->take()) return write('m', "signal");
    if (const std::uint64_t bytes = options.peak_step != 0 ? allocated_bytes() : 0;
        bytes > peak && bytes - peak >= options.peak_step) {
      peak = bytes;
      return write('u', "peak");
    }
    if (options.every.count() != 0 && now >= next_timer) {
      next_timer += ((now - next_timer) / options.every + 1) * options.every;
      write('i', "timer");
    }
  }

  void run() {
    const Unprofiled unprofiled;
    pthread_setname_np(pthread_self(), "jeheap-monitor");
    for (;;) {
      ignoring_exceptions([&] {
        try {
          check_triggers();
        } catch (const Error& error) {
          if (options.on_error) options.on_error(error);
        } catch (const std::bad_alloc&) {
          if (options.on_error)
            options.on_error(Error(ErrorCode::io, "there is too little memory left to take a dump."));
        }
      });
      Clock::time_point until = Clock::now() + options.poll;
      if (options.every.count() != 0) until = std::min(until, std::max(next_timer, next_dump));
      std::unique_lock lock(mutex);
      if (wake.wait_until(lock, until, [&] { return stopping; })) return;
    }
  }
};

Monitor::Monitor(MonitorOptions options) {
  const Unprofiled unprofiled;
  state_ = std::make_unique<State>(std::move(options));
  state_->thread = start_without_signals([state = state_.get()] { state->run(); });
}

Monitor::~Monitor() {
  if (state_->owner != getpid()) {
    // In a forked child the thread is gone, and may have held the locks, so the rest cannot be destroyed.
    state_.release()->signal.reset();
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
  const Unprofiled unprofiled;
  return state_->folder.write('m', "request");
}

}  // namespace jeheap::inline v1
