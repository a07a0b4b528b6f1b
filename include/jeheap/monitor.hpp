#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <jeheap/capture.hpp>
#include <memory>
#include <string>
#include <string_view>

namespace jeheap {
inline namespace v1 {

/// A trigger that is 0 is off.
struct MonitorOptions {
  /// Made if need be. Files are named `<prefix>.<pid>.<sequence>.<kind>.heap`, and labelled with their `trigger`.
  /// Monitors may share a directory and a prefix: a number that another has taken is passed over.
  std::filesystem::path directory = ".";
  std::string prefix = "jeheap";  ///< It must have no slash.
  /// For each dump. With braces, GCC 12 warns falsely in callers.
  CaptureOptions capture = CaptureOptions();

  /// Dump this often.
  std::chrono::milliseconds every = {};
  /// Dump on this signal, such as SIGUSR2. The program must have no handler for it. Other monitors and `jeheap run` may
  /// share it.
  int signal = 0;
  /// Dump whenever the allocated bytes pass their last such peak by this much.
  std::uint64_t peak_step = 0;
  /// Dump when the resident set reaches this size. It fires again only after falling a tenth below.
  std::uint64_t threshold_bytes = 0;
  /// The same for the share in use, from 0 to 1, of the nearest limit: a cgroup's `memory.max` or `memory.high`,
  /// `RLIMIT_AS`, `RLIMIT_DATA`, or else the machine's memory. Page cache does not count. It also fires each time that
  /// half of the room which is left has gone.
  double threshold_share = 0;

  /// The least time between dumps; a trigger that comes sooner waits. Only another threshold delays a threshold.
  std::chrono::milliseconds min_gap = std::chrono::seconds(1);
  /// How often to look at the signal and at memory.
  std::chrono::milliseconds poll = std::chrono::milliseconds(100);

  /// Beyond either, the oldest dumps that this monitor wrote are deleted, but never the newest. Dumps at a threshold
  /// stay while they are no more than half of those kept, and the last of them always does. 0 is no limit.
  std::size_t keep_files = 20;
  std::uint64_t keep_bytes = 0;  ///< Of all of its dumps together.

  /// Told of each dump that a trigger takes. The callbacks run one at a time, on a thread of the monitor's that takes
  /// no dumps, so they may be slow. The limits spare the file meanwhile, but may delete one that is still waiting its
  /// turn. What a callback throws is dropped. It may destroy the monitor.
  std::function<void(const std::filesystem::path&)> on_dump = {};
  /// Told of each dump that fails, as on a full disk. The monitor carries on.
  std::function<void(const Error&)> on_error = {};

  /// Instead of deleting the oldest dumps, keep the first and the newest quarter, and thin out those between. The same
  /// number of files then covers the whole run, which a slow leak needs in order to show.
  bool thin_history = false;

  /// As `on_dump`, and also told the trigger: `timer`, `signal`, `peak` or `threshold`.
  std::function<void(const std::filesystem::path&, std::string_view trigger)> on_trigger = {};
};

/// Dumps the heap by itself, on a thread of its own, until it is destroyed, which waits for the callbacks. A forked
/// child does not inherit the thread; it may destroy the object and make another.
class JEHEAP_API Monitor {
 public:
  /// Throws `Error` if the process cannot be profiled, the directory cannot be written, or an option makes no sense.
  explicit Monitor(MonitorOptions options);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor();

  /// Dumps on the calling thread, whatever `min_gap` says, and returns the file. Throws `Error` instead of calling
  /// `on_error`.
  std::filesystem::path dump_now();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace v1
}  // namespace jeheap
