
#include <algorithm>
#include <condition_variable>
#include <jeheap/monitor.hpp>
#include <optional>
#include <thread>

#include "base/clock.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "capture/callback_thread.hpp"
#include "capture/last_dump.hpp"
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

}  // namespace

struct Monitor::State {
  const MonitorOptions options;
  const pid_t owner = getpid();
  DumpFolder folder{{options.directory, options.prefix, options.capture, options.keep_files, options.keep_bytes,
                     options.thin_history, read_own_ages}};
  std::optional<SignalWatch> signal{options.signal};

  // With no memory left, no name could be made. The time parts it from that of another container with this pid.
  const std::filesystem::path last_dump =
      folder.directory() / fmt::format("{}.{}.out-of-memory-{}.heap", options.prefix, owner,
                                       to_nanoseconds(std::chrono::system_clock::now()));

  std::mutex mutex;
  std::condition_variable wake;
  bool stopping = false;
  std::thread thread;

  // Only the thread uses these.
  Timer timer{options.every};
  PeakWatch peak{options.peak_step};
  Threshold threshold{options.threshold_bytes, options.threshold_share};
  Clock::time_point next_dump;
  Clock::time_point next_threshold;
  bool is_out_of_memory = false;

  bool is_abandoned = false;                ///< A callback has destroyed the monitor. Only their thread uses it.
  std::optional<CallbackThread> callbacks;  ///< It is last, as its end waits for calls that use the rest.

  explicit State(MonitorOptions chosen) : options(checked(std::move(chosen))) {
    if (options.peak_step != 0) peak.start_from(allocated_bytes());
    if (options.on_dump || options.on_trigger || options.on_error) callbacks.emplace();
  }

  void tell_of_dump(const std::filesystem::path& path, Trigger trigger) {
    if (!callbacks) return;
    callbacks->post([this, path, trigger] {
      folder.spare(path);
      if (std::filesystem::exists(path, no_throw())) {
        if (options.on_dump) ignoring_exceptions([&] { options.on_dump(path); });
        if (options.on_trigger && !is_abandoned) ignoring_exceptions([&] { options.on_trigger(path, trigger.label); });
      }
      folder.spare({});
    });
  }

  void tell_of_error(const Error& error) {
    // A threshold is tried again at each look, and a callback that is stuck must not make us the leak.
    constexpr std::size_t most_waiting = 100;
    if (callbacks && options.on_error && callbacks->waiting() < most_waiting)
      callbacks->post([this, error] { options.on_error(error); });
  }

  void write(Trigger trigger) {
    next_dump = Clock::now() + options.min_gap;
    const std::filesystem::path path = folder.write(trigger);
    is_out_of_memory = false;
    tell_of_dump(path, trigger);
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
      tell_of_error(error);
    } catch (const std::bad_alloc&) {
      if (std::exchange(is_out_of_memory, true)) return;
      if (write_last_dump(last_dump.c_str(), options.capture, by_threshold.label) == 0)
        tell_of_dump(last_dump, by_threshold);
      else
        tell_of_error(Error(ErrorCode::io, "there is too little memory left to take a dump."));
    }
  }

  void run() {
    // The constructor holds the lock until it has stored this thread, which a callback that destroys the monitor needs.
    std::unique_lock lock(mutex);
    for (bool stop = false; !stop;) {
      lock.unlock();
      ignoring_exceptions([&] { check_and_report(); });
      lock.lock();
      const Clock::time_point until = std::min(Clock::now() + options.poll, std::max(timer.next(), next_dump));
      stop = wake.wait_until(lock, until, [&] { return stopping; });
    }
  }
};

Monitor::Monitor(MonitorOptions options) {
  const Unprofiled own_work;
  state_ = std::make_unique<State>(std::move(options));
  const std::lock_guard lock(state_->mutex);
  state_->thread = start_own_thread("jeheap-monitor", [state = state_.get()] { state->run(); });
}

Monitor::~Monitor() {
  if (state_->owner != getpid()) {
    // In a forked child the threads are gone, and may have held the locks, so the rest cannot be destroyed.
    state_.release()->signal.reset();
    return;
  }
  {
    const std::lock_guard lock(state_->mutex);
    state_->stopping = true;
  }
  state_->wake.notify_one();
  state_->thread.join();
  std::optional<CallbackThread>& callbacks = state_->callbacks;
  if (!callbacks || !callbacks->is_current()) {
    callbacks.reset();
    return;
  }
  // A thread cannot wait for itself, and the callback that is running is part of the state.
  state_->signal.reset();
  state_->is_abandoned = true;
  callbacks->end_with([state = state_.release()] { delete state; });
}

std::filesystem::path Monitor::dump_now() {
  if (state_->owner != getpid())
    fail(ErrorCode::invalid_argument, "this monitor belongs to the parent process. Make another in the child.");
  return unprofiled(&DumpFolder::write, state_->folder, by_request);
}

}  // namespace jeheap::inline v1
