#pragma once

#include "analysis/call_graph.hpp"
#include "report/page_json.hpp"
#include "report/row_text.hpp"

namespace jeheap::detail {

/// Writes the `View`s of lib/report/page/data.js for one profile and query. Naming a profile's rows and listing its
/// paths is much of the work, so its metrics share that. Throws `Error` if the query names a thread or a label that the
/// profile lacks.
class PageViews {
 public:
  PageViews(const Profile& profile, Query query)
      : profile_(profile), query_(std::move(query)), frames_(data_of(profile_), query_) {}
  PageViews(const PageViews&) = delete;
  PageViews& operator=(const PageViews&) = delete;

  /// What `top` or `changes` finds, with its flame graphs and calls. `detail` is how many frames a flame graph may
  /// have, and the rest scales with it.
  Json write(Metric metric, std::size_t detail, PageNames& names);

  /// Those of the view that was written last, with none left out.
  std::vector<Warning> warnings;

 private:
  Profile profile_;
  Query query_;
  View frames_;
  ViewPaths paths_;
  std::optional<Calls> calls_;
};

/// What only `top` can say of one dump, though the page can add up its samples: ages, RSS's parts and warnings.
Json page_remarks(const Profile& dump, Query query, PageNames& names);

/// The name of a `TopRow`, a `ChangeRow` or a `TrendRow`, and its source line.
template <typename Row>
Json page_row(const Row& row, PageNames& names) {
  Json result = {{"name", names(row.name)}};
  if (!row.file.empty()) result["source"] = names(row.line == 0 ? row.file : fmt::format("{}:{}", row.file, row.line));
  return result;
}

/// The lines of callers that a text report has under such a row.
template <typename Row>
Json page_paths(Row row, double amount, Metric metric, bool is_change, PageNames& names) {
  std::ranges::transform(row.callers, row.callers.begin(), caller_label);
  for (CallerBranch& branch : row.branches)
    std::ranges::transform(branch.callers, branch.callers.begin(), caller_label);
  Json lines = Json::array();
  for (const std::string& line : call_paths(row, amount, metric, is_change)) lines.push_back(names(line));
  return lines;
}

}  // namespace jeheap::detail
