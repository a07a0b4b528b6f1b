#pragma once

#include <jeheap/inputs.hpp>
#include <map>
#include <set>
#include "analysis/steps.hpp"
#include "model/dump_facts.hpp"

namespace jeheap::detail {

/// What one program left in a run's directory, over all of its processes.
struct ProgramDumps {
  std::string path;
  std::optional<Profile> largest;
  double bytes = 0;                         ///< Of the largest.
  std::map<std::uint64_t, double> at_exit;  ///< Each process's live bytes then.
  std::set<std::uint64_t> processes;

  void add(const Profile& dump);
};

/// All that a run left.
struct RunDumps {
  static constexpr std::size_t shortest_series = enough_dumps;

  std::vector<ProgramDumps> programs;  ///< Largest first.
  std::optional<Trend> trend;          ///< Of all processes, if any has two dumps on the timer or the signal.
  Series series;
};

/// Reads the files that this process's run wrote, with the query, the threads and the symbolizer of `options`.
/// `missed` is from the run's end. With `keep_samples`, the series can serve a page.
RunDumps collect_run_dumps(const std::vector<std::filesystem::path>& files, const InputOptions& options,
                           const DumpFacts& missed, bool keep_samples,
                           const std::function<void(const Error&)>& on_unreadable);

}  // namespace jeheap::detail
