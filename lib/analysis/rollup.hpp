#pragma once

#include <algorithm>
#include <jeheap/top.hpp>
#include <string>
#include <vector>

#include "analysis/self_and_cumulative.hpp"
#include "analysis/view.hpp"

namespace jeheap::detail {

struct ModuleSums {
  Amount unnamed;            ///< Charged to its frames that have no name.
  bool has_unnamed = false;  ///< Whether such a frame is anywhere in a stack that counts.
};

/// Calls `use(stack, amount)` in order, for each stack that has a value over the labels that the view keeps. Throws
/// `Error` if the metric is absent.
template <typename Use>
void for_each_stack(const View& view, Metric metric, Use use) {
  const ProfileData& data = view.data();
  data.require(metric);
  // A dump's samples are in order already, and a table of their sums would be a quarter of its size again.
  std::vector<SampleId> order;
  if (!std::ranges::is_sorted(data.samples, {}, &Sample::stack)) {
    for (const SampleId id : data.samples.ids()) order.push_back(id);
    std::ranges::stable_sort(order, {}, [&](SampleId id) { return data.samples[id].stack; });
  }
  const auto id_at = [&](std::size_t i) { return order.empty() ? static_cast<SampleId>(i) : order[i]; };
  for (std::size_t i = 0; i < data.samples.size();) {
    const StackId stack = data.samples[id_at(i)].stack;
    Amount amount;
    for (; i < data.samples.size() && data.samples[id_at(i)].stack == stack; ++i) {
      if (view.keeps(data.samples[id_at(i)].labels)) amount += data.amount(id_at(i), metric);
    }
    if (!amount.is_zero()) use(stack, amount);
  }
}

/// The same values as a table.
Table<StackId, Amount> amounts_by_stack(const View& view, Metric metric);

/// One metric of a view, added up by row. It serves plain profiles and diffs alike.
struct Rollup {
  Rollup(View& view, Metric metric);

  /// An empty one, for a caller that has the rows of the stacks already. It must call `meet` for each site in them and
  /// `charge` for each stack, and set `rows`.
  explicit Rollup(const ProfileData& data);
  void meet(const View& view, SiteId site);
  void charge(const View& view, StackId stack, SiteId site, RowId row, const Amount& amount);

  /// The row that a sample is charged to, or none if the view drops it.
  RowId row_of(View& view, const Sample& sample) const {
    const SiteId site = charged[sample.stack];
    if (!view.keeps(sample.labels) || site == dropped) return {};
    return view.groups_by_label() ? view.row(sample.labels)
           : site == no_frames    ? view.intern(unknown_stack)
                                  : view.row(site);
  }

  /// A row's self value, or its cumulative one if the query asks for that.
  [[nodiscard]] const Amount& judged(RowId row, const Query& query) const {
    return query.cumulative ? rows[row].cumulative : rows[row].self;
  }

  Amount total;
  Table<RowId, RowSums> rows;
  NumberMap<ModuleId> row_modules;  ///< For each row, the module of a frame that is charged to it.
  Table<ModuleId, ModuleSums> modules;

  static constexpr SiteId dropped{~0U};
  static constexpr SiteId no_frames{~1U};
  Table<StackId, SiteId> charged;  ///< The frame that each stack is charged to, or one of those two.
  /// At least how many innermost frames each stack has in common with the one before. It may be left empty.
  Table<StackId, std::uint8_t> shared_frames;
};

/// The profile's warnings, then for each module how much memory lacks names and what would mend that.
Warnings warnings_for(const View& view, const Rollup& rollup);
/// The same without the profile's.
std::vector<Warning> warnings_of_query(const View& view, const Rollup& rollup);

struct CallPath {
  std::vector<std::string> callers;
  std::vector<double> shares;
  std::vector<CallerBranch> branches;
  std::string file;
  unsigned line = 0;
};

/// For each row, follows from callee to caller the branch that holds most of its self value. The rows after the first
/// `with_callers` get only their source line.
std::vector<CallPath> heaviest_paths(View& view, const Rollup& rollup, const std::vector<RowId>& rows,
                                     std::size_t with_callers = ~std::size_t{0});

/// Cuts `rows` to the query's limit, and returns how many were cut.
template <typename Row>
std::size_t apply_limit(std::vector<Row>& rows, const Query& query) {
  if (query.limit == 0 || rows.size() <= query.limit) return 0;
  const std::size_t omitted = rows.size() - query.limit;
  rows.resize(query.limit);
  return omitted;
}

/// The same after putting them in the order of `key`, which must tell all rows apart. Those that are cut are not
/// sorted.
template <typename Row, typename Key>
std::size_t keep_leading_rows(std::vector<Row>& rows, const Query& query, Key key) {
  if (query.limit != 0 && query.limit < rows.size())
    std::ranges::nth_element(rows, rows.begin() + static_cast<std::ptrdiff_t>(query.limit), {}, key);
  const std::size_t omitted = apply_limit(rows, query);
  std::ranges::sort(rows, {}, key);
  return omitted;
}

template <typename Row>
void set_call_path(CallPath path, Row& row) {
  row.callers = std::move(path.callers);
  row.caller_shares = std::move(path.shares);
  row.branches = std::move(path.branches);
  row.file = std::move(path.file);
  row.line = path.line;
}

/// Fills in the source lines of the first `count` rows, which stand for `ids`, and the callers of the leading ones.
template <typename Row>
void add_call_paths(View& view, const Rollup& rollup, std::vector<RowId> ids, std::size_t count,
                    std::vector<Row>& rows) {
  if (ids.size() > count) ids.resize(count);
  std::vector<CallPath> paths = heaviest_paths(view, rollup, ids, Top::rows_with_callers);
  for (std::size_t i = 0; i < paths.size(); ++i) set_call_path(std::move(paths[i]), rows[i]);
}

}  // namespace jeheap::detail
