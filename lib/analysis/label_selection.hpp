#pragma once

#include <jeheap/error.hpp>
#include <jeheap/query.hpp>

#include <set>

#include "model/labels.hpp"

// The one filter and the one grouping that serve threads, processes and every other label.
namespace jeheap::detail {

/// The label that the query's rows stand for; empty if they stand for frames.
std::string_view grouping_key(const Query& query);

/// For graphs, whose nodes can only be frames.
inline Query grouped_by_frame(Query query) {
  if (query.by >= GroupBy::thread) query.by = GroupBy::function;
  return query;
}

inline bool filters_by_label(const Query& query) { return !query.thread.empty() || !query.labels.empty(); }

/// Whether the query counts all of the live bytes of each process that it keeps.
inline bool covers_live_heap(const Query& query) {
  return query.metric == Metric::inuse_space && !query.focus && !query.ignore && query.thread.empty() &&
         query.labels.size() == query.labels.count(std::string(process_key));
}

/// Whether the query rules out the whole dump, as one of another process. Such a dump is no part of a mean or a series,
/// unlike one that only happens to have no matching sample.
bool rules_out_dump(const Query& query, const ProfileData& data);

/// Which of a profile's label sets a query keeps, and the row of each. Both must outlive it.
class LabelSelection {
 public:
  LabelSelection(const ProfileData& data, const Query& query);

  [[nodiscard]] bool keeps(LabelSetId set) const { return kept_[set]; }
  /// Only if the query groups by a label.
  [[nodiscard]] std::string row_name(LabelSetId set) const;

  /// Set if the query names a thread, a process or a key that the profile lacks. That is likelier a slip than a zero.
  std::optional<Error> unknown_name;
  std::vector<Warning> warnings;

 private:
  template <typename Matches>
  bool keep_only(Matches matches);
  [[nodiscard]] std::set<std::string> values_of(std::string_view key) const;
  [[nodiscard]] Warning explain_absence(std::string_view key) const;
  void warn_if_shares(std::string_view key);
  void refuse(std::string_view key, std::string_view value);
  void select_label(const std::string& key);
  void prepare_rows(std::string_view key);

  const ProfileData& data_;
  const Query& query_;
  Table<LabelSetId, LabelList> labels_;  ///< With those of the whole dump. It is empty if the query uses no label.
  Table<LabelSetId, bool> kept_;
  std::map<std::string, std::set<std::string>> instances_;  ///< By pid.
};

}  // namespace jeheap::detail
