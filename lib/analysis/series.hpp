#pragma once

#include <deque>
#include <jeheap/trend.hpp>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analysis/view.hpp"
#include "model/sampling.hpp"

namespace jeheap::detail {

/// What a series keeps of one dump.
struct SeriesDump {
  explicit SeriesDump(const ProfileData& data) : metadata(data.metadata), facts(data.facts), heap(data) {}

  /// Whether it was taken by the clock or on request, and not because of what memory or the process did.
  [[nodiscard]] bool is_in_step() const;
  [[nodiscard]] bool is_at_exit() const;

  std::size_t added = 0;  ///< How many of its process's dumps were added before it.
  Metadata metadata;
  DumpFacts facts;
  HeapCounts heap;
  Measure total;  ///< Of what the query keeps.
  std::vector<std::pair<RowId, Measure>> rows;
  std::vector<Warning> name_warnings;
};
using DumpList = std::vector<const SeriesDump*>;

/// One process's dumps, earliest first.
DumpList in_order(DumpList dumps);

struct SeriesProcess {
  [[nodiscard]] DumpList in_order() const;
  /// Such as `process 4711`, for warnings.
  [[nodiscard]] std::string label() const;

  std::string program;
  std::deque<SeriesDump> dumps;
  std::map<const SeriesDump*, Profile> whole_dumps;  ///< The few that are kept as they were.
};

/// By pid and layout. A restart may have both again, and is then told by its start or its host.
using SeriesProcesses = std::multimap<std::pair<std::uint64_t, std::uint64_t>, SeriesProcess>;

/// Adds the entry to its process, and returns that.
SeriesProcess& add_to_its_process(const ProfileData& data, SeriesDump entry, SeriesProcesses& processes);

struct SeriesData {
  Query query;
  TextSet<RowId> names;
  SeriesProcesses processes;
  double watched_until = 0;       ///< When the service is known to have still been running, in seconds since 1970.
  bool has_all_processes = true;  ///< False if some were left out on purpose, so that a missing one is no surprise.
  Warnings warnings;
  /// A row such as `plugin.so+0x10` is stored under its module's file, since a namesake that is loaded later changes
  /// what the module is called. This has the longest name that each such file has had.
  std::map<std::string, std::string, std::less<>> module_names;

  DumpFacts missed_by_run;  ///< Only its unprofiled and dropped processes.

  void note_missed(const DumpFacts& facts);
  void add(const Profile& dump);
  /// Leaves out every other dump in the older half of a process that has more than this. They must have come in order.
  void thin_out(std::size_t most);
  [[nodiscard]] Trend trend() const;
  [[nodiscard]] std::string name(RowId row) const;
};

struct SeriesAccess {
  static SeriesData& data(const Series& series) { return *series.state_; }
};

}  // namespace jeheap::detail
