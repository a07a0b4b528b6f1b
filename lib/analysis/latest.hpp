#pragma once

#include "analysis/series.hpp"

namespace jeheap::detail {

/// Warns of what is counted twice in the sum of these latest dumps, and of the processes that are not among them.
void warn_of_latest(const std::vector<Profile>& latest, std::size_t all_processes, Warnings& warnings);

/// Finds the service as it last was: each process's latest dump, without the processes that had long ended.
class LatestDumps {
 public:
  /// Without `keep_dumps` it can give only the total.
  explicit LatestDumps(bool keep_dumps) : keep_dumps_(keep_dumps) {}

  void add(const Profile& dump);
  /// Nothing unless some process has several dumps.
  [[nodiscard]] std::optional<LatestTotal> total() const;
  /// It warns of what it leaves out, and of what is counted twice.
  [[nodiscard]] std::vector<Profile> dumps(Warnings& warnings) const;

 private:
  [[nodiscard]] std::vector<const SeriesProcess*> remaining() const;

  bool keep_dumps_;
  SeriesProcesses processes_;
};

}  // namespace jeheap::detail
