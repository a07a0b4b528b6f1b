#pragma once

#include "analysis/lifespans.hpp"
#include "analysis/trend_verdict.hpp"

// What no one process's dumps can show. Each check adds warnings for what it finds.
namespace jeheap::detail {

/// Whether a process is known to have run without dumping: `run` says so, or its parent's dumps list it. If a
/// program or a process was chosen, only that counts.
bool find_unseen_processes(const SeriesData& series, const Lifespans& spans, Warnings& warnings);

/// Whether a run has marked its dumps as incomplete, and that may concern these. The reader has given the warning.
bool has_marked_gap(const SeriesData& series, const Lifespans& spans);

/// Whether every process fell silent well before `watched_until`, one of the last without exiting.
bool find_early_end(const SeriesProcesses& processes, const Lifespans& spans, double watched_until, Warnings& warnings);

/// The private memory of all running processes together. It can rise though no one process does: through many small
/// leaks, through ever larger generations of workers, or through ever more of them.
struct ServiceTotal {
  ServiceTotal(const SeriesProcesses& processes, const Lifespans& spans);

  /// It is steady unless it rose by more than a few more processes of the usual size explain.
  Judgement judgement;
  std::size_t processes_before = 0;
  std::size_t processes_after = 0;
};

}  // namespace jeheap::detail
