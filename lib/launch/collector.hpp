#pragma once

#include <functional>

#include "launch/launch.hpp"

namespace jeheap::detail {

/// How the processes of a run stood when its command ended.
struct RunEnd {
  /// Its unprofiled and dropped processes, and as `children` all that still run.
  DumpFacts facts;
  /// Whether the user has been told of something that keeps a process from leaving dumps.
  bool gave_cause = false;
};

/// The process that writes a run's dumps, so that the guests need no right to the directory. It also tells them how to
/// start each program, and looks out for processes that have no guest.
///
/// It outlives `run` for as long as a daemon does. Its signal for a dump has every process take one.
class Collector {
 public:
  /// Forks, so this process must have one thread. From now on it adopts orphans. The collector calls `warn` until
  /// `finish`. Throws `Error`.
  Collector(const Launch& launch, const std::function<void(const std::string&)>& warn);

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// For when `run` is sent the signal for a dump. Returns whether to pass it on, since the command has a use of its
  /// own for it. Otherwise every process is asked for a dump.
  bool is_signal_for_command(pid_t command);

  /// Call it for each child that ends before the command. If that is the collector, it warns and marks the directory.
  void note_end_of(pid_t child);

  /// Call it once the command has ended. All its dumps are then written.
  RunEnd finish();

 private:
  std::string ask(pid_t command);
  void mark_loss() const;

  std::filesystem::path directory_;
  std::function<void(const std::string&)> warn_;
  Descriptor control_;
  pid_t pid_ = 0;
};

/// The command that asks a collector for dumps, such as `kill -USR2 4711`.
std::string dump_command(const RunSettings& settings, pid_t collector);

}  // namespace jeheap::detail
