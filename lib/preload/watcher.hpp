#pragma once

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <optional>

#include "base/perf_map_files.hpp"
#include "base/threads.hpp"
#include "preload/collector_link.hpp"
#include "preload/heaps.hpp"
#include "runtime/triggers.hpp"

namespace jeheap::detail {

/// What stays the same when the host forks, but for the list of its ancestors.
struct WatchedHost {
  RunSettings settings;
  Heaps heaps;
  std::vector<MapPrefix> ancestors = {};  ///< Their perf maps, as each was when it forked.
};

/// Dumps one process's heap on a thread of its own, and hands the dumps to the collector. Unlike a `Monitor` it is a
/// guest: its host may close or replace any descriptor, and may exit from a signal handler while it holds the
/// allocator's locks. So the thread has its own descriptors and does all the work, and the host only asks, and waits
/// while the work goes on.
///
/// Most processes are brief. The thread therefore sleeps at first, and has cost nothing if the process ends by then.
class Watcher {
 public:
  enum Request : unsigned { check_peak = 1, at_exit = 2, write_log = 4, leave = 8, last_dump = 16 };
  /// The request to pass a notice on.
  static constexpr unsigned to_tell(RunMessage::Notice notice) { return 0x100U << notice; }

  /// In a forked child, `parent` is the copy of the parent's watcher.
  explicit Watcher(const WatchedHost& host, const Watcher* parent = nullptr);

  /// Without its own descriptors, the thread may be the process's last, and ends when it is.
  void start(bool own_descriptors);
  /// Returns, once the thread is gone, whether there was one.
  bool stop();

  // These are safe in a signal handler. With no request, the thread only looks at its triggers.
  void request(unsigned what);
  void request_and_wait(unsigned what);
  [[nodiscard]] bool is_in_this_process() const { return owner_ == getpid(); }
  [[nodiscard]] bool is_own_thread() const { return thread_id_ == own_thread_id(); }
  [[nodiscard]] bool watches_signal() const { return watches_signal_; }
  /// How many more bytes make a new peak.
  [[nodiscard]] std::uint64_t peak_step() const { return peak_.step(); }
  /// Whether looking for peaks has so far kept within its share of the time.
  [[nodiscard]] bool has_time_for_peaks() const { return Clock::now() >= next_peak_.load(); }
  /// What the process may gain while the thread still sleeps, and leave no dump. It is 0 once the thread is awake.
  [[nodiscard]] std::uint64_t negligible_gain() const { return is_awake_ ? 0 : brief_gain_; }
  /// A line for the host to print, if the collector could not be told of a failure. It is given only once.
  const char* take_failure() { return failure_.exchange(nullptr); }

 private:
  void run();
  void call();
  bool wake_up();
  void serve(unsigned requests);
  void dump_on_time();
  void keep_in_touch();
  void report(const char* failure);
  void look_for_peak();
  double dump_peak(double at_least = 0);
  [[nodiscard]] bool is_trivial() const;
  MemoryFile take_dump();
  void hand_over(const MemoryFile& dump, Trigger trigger);
  void send(RunMessage::Kind kind, std::uint8_t detail, int file = -1, std::string_view text = {});
  void save_log();

  const WatchedHost& host_;

  const pid_t owner_ = getpid();
  const bool is_command_;  ///< Rather than one of its children.
  const bool watches_signal_;
  const Clock::time_point started_ = Clock::now();
  const std::optional<std::int64_t> forked_at_;  ///< By the log's clock.
  const std::uint64_t inherited_;                ///< The allocated bytes when its parent last looked.
  const std::uint64_t brief_gain_;
  pthread_t thread_ = {};
  std::atomic<pid_t> thread_id_ = 0;
  bool own_descriptors_ = true;
  std::atomic<std::uint32_t> is_called_ = 0;
  std::atomic<bool> running_ = false;
  std::atomic<bool> is_awake_ = false;
  std::atomic<unsigned> requests_ = 0;
  std::atomic<std::uint32_t> rounds_begun_ = 0;
  std::atomic<std::uint32_t> rounds_done_ = 0;

  std::atomic<std::uint64_t> last_seen_;  ///< The allocated bytes.
  std::atomic<Clock::time_point> next_peak_ = Clock::time_point();
  std::atomic<const char*> failure_ = nullptr;

  // Only the thread uses these.
  CollectorLink link_;
  SignalWatch signal_;
  Timer timer_;
  Timer each_second_{std::chrono::seconds(1)};
  PeakWatch peak_;
  double peak_profiled_ = 0;  ///< What the samples of the dump at the peak stand for.
  std::uint64_t peak_allocated_ = 0;
  int peak_retries_ = 0;
  std::optional<bool> told_of_handler_;  ///< What the last hello said.
  std::size_t names_sent_ = 0;
  unsigned lost_in_a_row_ = 0;  ///< Of the timed dumps.
  bool has_dumped_ = false;
  bool has_looked_ = false;
  bool exit_dumped_ = false;
  std::string first_failure_;
};

/// This process's perf map, as it is now. It does not allocate, so it is safe around `fork`.
MapPrefix own_map_prefix();

}  // namespace jeheap::detail
