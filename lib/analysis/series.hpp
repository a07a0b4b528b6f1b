#pragma once

#include <deque>
#include <jeheap/trend.hpp>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "analysis/sample_history.hpp"
#include "model/sampling.hpp"

namespace jeheap::detail {

/// What one row held in one dump. These are most of a long series' memory, so they have only what a verdict needs.
struct SiteValue {
  SiteValue(RowId its_row, const Measure& measure)
      : row(its_row), variance(static_cast<float>(measure.variance)), value(measure.value) {}

  RowId row;
  float variance;
  double value;
};

/// What a series keeps of one dump.
struct SeriesDump {
  explicit SeriesDump(const ProfileData& data) : metadata(data.metadata), facts(data.facts), heap(data) {}

  /// Whether it was taken by the clock or on request, and not because of what memory or the process did.
  [[nodiscard]] bool is_in_step() const;
  [[nodiscard]] bool is_at_exit() const;

  std::size_t added = 0;       ///< How many of its process's dumps were added before it.
  std::size_t in_history = 0;  ///< Its place among the dumps of `SeriesData::history`, if that is kept.
  Metadata metadata;
  DumpFacts facts;
  HeapCounts heap;
  Measure total;                ///< Of what the query keeps.
  std::vector<SiteValue> rows;  ///< In the order of their ids.
  std::vector<Warning> name_warnings;
};
using DumpList = std::vector<const SeriesDump*>;

/// One process's dumps, earliest first.
DumpList in_order(DumpList dumps);

struct WholeDump {
  const SeriesDump* entry;
  Profile profile;
};

struct SeriesProcess {
  [[nodiscard]] DumpList in_order() const;
  /// Such as `process 4711`, for warnings.
  [[nodiscard]] std::string label() const;

  std::string program;
  std::deque<SeriesDump> dumps;
  std::map<const SeriesDump*, Profile> whole_dumps;  ///< The few that are kept as they were.
  /// Only a series with a history keeps these two.
  std::shared_ptr<const WholeDump> latest = {};
  std::shared_ptr<const WholeDump> largest = {};
};

/// As its user knows it, judged by these dumps of it, which are in order; empty if unknown.
std::string process_name(const SeriesProcess& process, const DumpList& dumps);

/// By pid and layout. A restart may have both again, and is then told by its start or its host.
using SeriesProcesses = std::multimap<std::pair<std::uint64_t, std::uint64_t>, SeriesProcess>;

/// Adds the entry to its process, and returns that.
SeriesProcess& add_to_its_process(const ProfileData& data, SeriesDump entry, SeriesProcesses& processes);

struct SeriesData {
  Query query;
  TextSet<RowId> names;
  SeriesProcesses processes;
  double watched_until = 0;      ///< When the service is known to have still been running, in seconds since 1970.
  bool has_all_programs = true;  ///< False if one was chosen, so that the lack of others is no surprise.
  Warnings warnings;
  /// A row such as `plugin.so+0x10` is stored under its module's file, since a namesake that is loaded later changes
  /// what the module is called. This has the longest name that each such file has had.
  std::map<std::string, std::string, std::less<>> module_names;

  DumpFacts missed_by_run;                 ///< Only its unprofiled and dropped processes.
  std::unique_ptr<SampleHistory> history;  ///< Set by `Series::keep_samples`.
  std::set<std::uint64_t> passed_over;     ///< The pids of the dumps that were left out on purpose.

  [[nodiscard]] bool chooses_processes() const;
  [[nodiscard]] bool is_of_whole_service() const { return has_all_programs && !chooses_processes(); }

  void note_missed(const DumpFacts& facts);
  /// For a dump that is left out on purpose. It may be the only one to say that a chosen process went unprofiled.
  void pass_over(const ProfileData& dump);
  void keep_samples();
  void add(const Profile& dump);
  /// Leaves out every other dump in the older half of a process that has more than this. They must have come in order,
  /// and the series must have no history.
  void thin_out(std::size_t most);
  [[nodiscard]] Trend trend() const;
  [[nodiscard]] std::string name(RowId row) const;
  /// The row for a name that a view gave to a frame in that module.
  RowId row_for(std::string_view name, const Module& module);
};

struct SeriesAccess {
  static SeriesData& data(const Series& series) { return *series.state_; }
};

}  // namespace jeheap::detail
