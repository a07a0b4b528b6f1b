#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include "model/ages.hpp"

namespace jeheap::detail {

/// The kernel's account of a process, in bytes.
struct KernelUse {
  std::uint64_t file = 0;    ///< Resident pages of files, which the kernel can take back.
  std::uint64_t shared = 0;  ///< Resident shared memory, with tmpfs and memfd.
  std::uint64_t swap = 0;    ///< Anonymous pages that are swapped out, and so are not in RSS.
};

/// All of a process's mappings that have one name, in bytes.
struct MappingUse {
  std::uint64_t size = 0;
  std::uint64_t used = 0;  ///< Resident or swapped out, without the pages of files.
};

/// A process that `jeheap run` knew of and could not profile.
struct UnprofiledProcess {
  std::string name;
  std::string cause;  ///< With the remedy.
};

/// What is known of one dump beyond its `Metadata`. Release 1.0 recorded none of it, and jemalloc records none.
struct DumpFacts {
  /// Whether the time is that of the dump, and not just that of its file.
  bool timed = false;
  /// When the process started, in ticks since boot. It tells a restart with the same pid; 0 if unknown.
  std::uint64_t started = 0;
  std::string name;   ///< What its user calls the program, such as `redis-server` or `python3 app.py`.
  std::string title;  ///< What the process calls itself, if it does, such as `nginx: worker process`.
  std::optional<KernelUse> kernel;
  std::optional<std::uint64_t> stacks;                    ///< The used part of its threads' stacks.
  std::map<std::string, MappingUse> mappings;             ///< The most used of those that have names.
  std::map<std::uint64_t, std::string> children;          ///< The names of its running children, by pid.
  std::map<std::uint64_t, UnprofiledProcess> unprofiled;  ///< The first few in its run so far, by pid.
  /// How many processes have lost all their dumps to the run's limits: those that ran on or had grown, and the others.
  std::uint64_t dropped_processes = 0;
  std::uint64_t dropped_quiet_processes = 0;
  std::optional<AgeSpan> age_span;
  bool sampling_began_late = false;  ///< It started with `prof_active:false`.
  bool sampling_was_reset = false;   ///< Its rate is not the one that it started with.
};

/// In a mean of dumps that follow each other in time, what the processes held in the end.
struct LatestTotal {
  double bytes = 0;
  std::size_t processes = 0;
};

}  // namespace jeheap::detail
