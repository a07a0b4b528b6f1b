#pragma once

#include <pthread.h>
#include <semaphore.h>

#include <atomic>
#include <chrono>
#include <optional>

#include "base/clock.hpp"
#include "preload/perf_map_copy.hpp"
#include "runtime/dump_folder.hpp"
#include "runtime/run_settings.hpp"

namespace jeheap::detail {

/// Dumps one process's heap, on a thread of its own. Unlike a `Monitor` it is a guest: its host may close or replace
/// any descriptor, and may exit from a signal handler while it holds the allocator's locks. So the thread has its own
/// descriptors and does all the work, and the host only asks, and waits while the work goes on.
class Watcher {
 public:
  enum Request : unsigned { check_peak = 1, at_exit = 2, write_log = 4, leave = 8 };

  /// In a forked child, `parent` is the copy of the parent's watcher.
  Watcher(const RunSettings& settings, const std::vector<MapPrefix>& inherited, const Watcher* parent = nullptr);

  /// Without its own descriptors, the thread may be the process's last, and ends when it is.
  void start(bool own_descriptors);
  /// Returns, once the thread is gone, whether there was one.
  bool stop();

  // These are safe in a signal handler. With no request, the thread only looks at its triggers.
  void request(unsigned what);
  void request_and_wait(unsigned what);
  [[nodiscard]] bool is_in_this_process() const { return owner_ == getpid(); }
  [[nodiscard]] bool is_own_thread() const { return thread_id_ == gettid(); }
  /// How many more bytes make a new peak.
  [[nodiscard]] std::uint64_t peak_step() const { return peak_.step(); }
  /// Whether looking for peaks has so far kept within its share of the time.
  [[nodiscard]] bool has_time_for_peaks() const { return Clock::now() >= next_peak_.load(); }
  /// The first failure as a line of text, or nothing. It is given once.
  const char* take_failure() { return failure_.exchange(nullptr); }

 private:
  void run();
  void serve(unsigned requests);
  void look_for_peak();
  [[nodiscard]] bool is_trivial() const;
  void dump(Trigger trigger);
  void save_log();
  DumpFolder& folder();

  const RunSettings& settings_;

  const pid_t owner_ = getpid();
  const bool is_command_;  ///< Rather than one of its children.
  const Clock::time_point started_ = Clock::now();
  const std::optional<Time> forked_at_;
  pthread_t thread_ = {};
  std::atomic<pid_t> thread_id_ = 0;
  bool own_descriptors_ = true;
  sem_t wake_ = {};
  std::atomic<bool> running_ = false;
  std::atomic<unsigned> requests_ = 0;
  std::atomic<std::uint32_t> rounds_begun_ = 0;
  std::atomic<std::uint32_t> rounds_done_ = 0;

  std::atomic<std::uint64_t> last_seen_;  ///< The allocated bytes.
  std::atomic<Clock::time_point> next_peak_ = Clock::time_point();
  std::atomic<const char*> failure_ = nullptr;

  // Only the thread uses these.
  std::optional<DumpFolder> folder_;
  PerfMapCopy map_;
  SignalWatch signal_;
  Timer timer_;
  PeakWatch peak_;
  double peak_profiled_ = 0;  ///< What the samples of the dump at the peak stand for.
  std::uint64_t peak_allocated_ = 0;
  int peak_retries_ = 0;
  bool has_looked_ = false;
  bool exit_dumped_ = false;
  std::string first_failure_;
};

}  // namespace jeheap::detail
