#pragma once

#include <jeheap/query.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/label_selection.hpp"
#include "base/intern.hpp"
#include "model/frames/sites.hpp"

namespace jeheap::detail {

enum class RowId : std::uint32_t {};

/// A profile seen through a query: which samples and frames remain, and the row that each frame belongs to. Rows are
/// made as they are asked for. The profile and the query must outlive it.
class View {
 public:
  /// Throws `Error` if the query names a thread, a process or a label that the profile lacks.
  View(const ProfileData& data, const Query& query);

  /// Replaces `frames` with the stack's, the one that is charged first. Returns false if the query drops the stack.
  bool frames(StackId stack, std::vector<SiteId>& frames) const;
  [[nodiscard]] bool keeps(LabelSetId labels) const { return labels_.keeps(labels); }

  /// Whether rows stand for the values of a label, and not for frames.
  [[nodiscard]] bool groups_by_label() const { return query_.by >= GroupBy::thread; }

  RowId row(LabelSetId labels) {
    if (label_rows_[labels] == RowId{}) label_rows_[labels] = intern(labels_.row_name(labels));
    return label_rows_[labels];
  }

  RowId row(SiteId site) {
    if (rows_[site] == RowId{}) rows_[site] = intern(row_label(site));
    return rows_[site];
  }
  /// The row that the site would have if grouped by function.
  RowId function_row(SiteId site);
  RowId intern(std::string_view name) { return names_.intern(name); }
  [[nodiscard]] std::string_view name(RowId row) const { return names_[row]; }
  [[nodiscard]] std::size_t row_count() const { return names_.size(); }

  [[nodiscard]] const ProfileData& data() const { return data_; }
  [[nodiscard]] const Query& query() const { return query_; }
  [[nodiscard]] const Sites& sites() const { return sites_; }
  [[nodiscard]] const LabelSelection& labels() const { return labels_; }

 private:
  struct Matches {
    bool focus = false;
    bool ignore = false;
    bool hide = false;
  };

  void match_names();
  void find_wrappers();
  void drop_wrappers(std::vector<SiteId>& frames) const;

  [[nodiscard]] std::string row_label(SiteId site) const;
  [[nodiscard]] std::string line_label(SiteId site) const;
  [[nodiscard]] SiteId representative(SiteId site) const;

  const ProfileData& data_;
  const Query& query_;
  Sites sites_;
  Table<SiteId, Matches> matches_;    ///< Empty if the query has no predicate.
  Table<FunctionId, bool> wrappers_;  ///< Empty unless the query hides them.
  LabelSelection labels_;
  Table<LabelSetId, RowId> label_rows_;
  Table<SiteId, RowId> rows_;
  Table<SiteId, RowId> function_rows_;
  TextSet<RowId> names_;
};

}  // namespace jeheap::detail
