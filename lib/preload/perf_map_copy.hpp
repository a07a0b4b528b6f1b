#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace jeheap::detail {

/// As much of a process's perf map as it had written at some moment.
struct MapPrefix {
  std::uint64_t pid = 0;
  std::uint64_t bytes = 0;
};

/// This process's, now. It does not allocate, so it is safe around `fork`.
MapPrefix own_map_prefix();

/// Keeps a copy of this process's perf map beside its dumps. A forked child runs code that only its ancestors' maps
/// name, so its copy starts with what they had at the fork.
class PerfMapCopy {
 public:
  PerfMapCopy(std::filesystem::path directory, std::vector<MapPrefix> inherited)
      : directory_(std::move(directory)), inherited_(std::move(inherited)) {}

  /// Throws `Error`.
  void update();

 private:
  std::filesystem::path directory_;
  std::vector<MapPrefix> inherited_;
  std::uint64_t copied_ = 0;
};

}  // namespace jeheap::detail
