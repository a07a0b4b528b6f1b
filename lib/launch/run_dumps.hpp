#pragma once

#include <jeheap/inputs.hpp>
#include <map>
#include <set>

namespace jeheap::detail {

/// What one program left in a run's directory, over all of its processes.
struct ProgramDumps {
  /// A process needs this many dumps in step for its trend to be judged.
  static constexpr std::size_t shortest_series = 5;

  std::string name;
  std::optional<Profile> largest;
  /// Of the largest. It is the allocator's count, since choosing by the estimate would favour its error.
  double bytes = 0;
  std::map<std::uint64_t, std::vector<std::string>> series;  ///< Each process's dumps on the timer or the signal.
  std::map<std::uint64_t, double> at_exit;                   ///< Each process's live bytes then.
  std::set<std::uint64_t> processes;

  void add(const Profile& dump);

  /// Of the processes that have enough dumps, if there are any.
  [[nodiscard]] std::optional<Trend> trend(const InputOptions& options) const;
};

/// Sorts the files that this process's run wrote by program, largest first. A daemon that is still running may delete
/// one meanwhile, so set `options.on_unreadable`.
std::vector<ProgramDumps> collect_run_dumps(const std::vector<std::filesystem::path>& files,
                                            const BatchOptions& options);

}  // namespace jeheap::detail
