#pragma once

#include "analysis/series.hpp"

// The parts of a series that a reader can choose among. The series must have kept its samples.
namespace jeheap::detail {

/// The series as it would be had its query had this metric, and this label if there is one. It has no history.
SeriesData narrowed_series(const SeriesData& series, Metric metric, const std::optional<LabelChoice>& label);

/// One program's share of a series, which must outlive it.
struct SeriesProgram {
  std::string name;  ///< As its user knows it.
  std::string file;  ///< The name of its file, by which `InputOptions::program` finds it.
  std::vector<const SeriesProcess*> processes = {};
  std::vector<const SeriesProcess*> remaining = {};  ///< Those that had not long ended.
  double latest_bytes = 0;                           ///< Of the latest dumps of those.

  /// The program as it last was, as `InputOptions::latest` gives it.
  [[nodiscard]] Profile latest(const Query& query) const;
  /// If the program freed most of its heap on the way out, the process with its largest dump; otherwise null.
  [[nodiscard]] const SeriesProcess* peak_before_exit() const;
};

/// Largest first, by what each held in the end or in its largest dump.
std::vector<SeriesProgram> programs_of(const SeriesData& series);

}  // namespace jeheap::detail
