#pragma once

#include <jeheap/trend.hpp>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analysis/view.hpp"

namespace jeheap::detail {

/// What a series keeps of one dump.
struct SeriesDump {
  Metadata metadata;
  Measure total;
  std::vector<std::pair<RowId, Measure>> rows;
  std::vector<Warning> name_warnings;
};

struct SeriesProcess {
  std::string program;
  std::vector<SeriesDump> dumps;
};

struct SeriesData {
  Query query;
  TextSet<RowId> names;
  std::map<std::pair<std::uint64_t, std::uint64_t>, SeriesProcess> processes;  ///< By pid and layout.
  Warnings warnings;
  /// A row such as `plugin.so+0x10` is stored under its module's file, since a namesake that is loaded later changes
  /// what the module is called. This has the longest name that each such file has had.
  std::map<std::string, std::string, std::less<>> module_names;

  void add(const Profile& dump);
  [[nodiscard]] Trend trend() const;
  [[nodiscard]] std::string name(RowId row) const;
};

struct SeriesAccess {
  static SeriesData& data(const Series& series) { return *series.state_; }
};

/// jeheap records a dump's host and time, and jemalloc neither. A dump of jemalloc's has only its file's time.
inline bool has_recorded_time(const Metadata& dump) { return !dump.host.empty() && dump.time; }

/// One process's dumps, earliest first.
std::vector<const SeriesDump*> in_order(const std::vector<SeriesDump>& dumps);

}  // namespace jeheap::detail
