#pragma once

#include "analysis/lifespans.hpp"

// What no one process's dumps can show. Each check adds warnings for what it finds.
namespace jeheap::detail {

/// Whether a process is known to have run without dumping, since its parent's dumps list it.
bool find_unseen_processes(const SeriesProcesses& processes, const Lifespans& spans, Warnings& warnings);

/// By how much the service grew through having ever more processes; 0 if it did not.
double find_piling_processes(const SeriesProcesses& processes, const Lifespans& spans, Warnings& warnings);

}  // namespace jeheap::detail
