#pragma once

#include <jeheap/query.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/intern.hpp"
#include "model/frames/sites.hpp"

namespace jeheap::detail {

enum class RowId : std::uint32_t {};

/// Whether a thread has this name or number.
bool has_thread(const ProfileData& data, std::string_view wanted);

/// A profile seen through a query: which samples and frames remain, and the row that each frame belongs to. Rows are
/// made as they are asked for. The profile and the query must outlive it.
class View {
 public:
  View(const ProfileData& data, const Query& query);

  /// Replaces `frames` with the stack's, the one that is charged first. Returns false if the query drops the stack.
  bool frames(StackId stack, std::vector<SiteId>& frames) const;
  [[nodiscard]] bool keeps(ThreadId thread) const { return threads_[thread]; }

  RowId row(SiteId site) {
    if (rows_[site] == RowId{}) rows_[site] = intern(row_label(site));
    return rows_[site];
  }
  /// The row that the site would have if grouped by function.
  RowId function_row(SiteId site);
  RowId intern(std::string_view name) { return interner_.intern(names_, std::span<const char>(name)); }
  [[nodiscard]] std::string_view name(RowId row) const { return {names_[row].data(), names_[row].size()}; }
  [[nodiscard]] std::size_t row_count() const { return names_.size(); }

  [[nodiscard]] const ProfileData& data() const { return data_; }
  [[nodiscard]] const Query& query() const { return query_; }
  [[nodiscard]] const Sites& sites() const { return sites_; }

 private:
  struct Matches {
    bool focus = false;
    bool ignore = false;
    bool hide = false;
  };

  void match_names();
  void match_thread();
  [[nodiscard]] std::string row_label(SiteId site) const;
  [[nodiscard]] std::string line_label(SiteId site) const;
  [[nodiscard]] SiteId representative(SiteId site) const;

  const ProfileData& data_;
  const Query& query_;
  Sites sites_;
  Table<SiteId, Matches> matches_;  ///< Empty if the query has no predicate.
  Table<ThreadId, bool> threads_;
  Table<SiteId, RowId> rows_;
  Table<SiteId, RowId> function_rows_;
  Sequences<RowId, char> names_;
  Interner<RowId> interner_;
};

}  // namespace jeheap::detail
