#pragma once

#include <array>
#include <cstddef>
#include <jeheap/query.hpp>
#include <optional>
#include <string>
#include <vector>

namespace jeheap {
inline namespace v1 {

/// What the ages of a row's live bytes suggest.
enum class AgeShape {
  unknown,  ///< There are no ages, or too few samples or too little time to judge them.
  old,      ///< Nearly all are from the first fifth of the time, as data that is loaded at start-up is.
  young,    ///< Nearly all are from the last three tenths: churn, a bounded cache, or a leak that has just begun.
  even,     ///< They are spread over the whole time: it is accumulating, or is a cache that is still filling.
  mixed,
};

/// A function, or whatever else the query groups by.
struct TopRow {
  std::string name;     ///< A frame that has none is `module+0xoffset`.
  Estimate self;        ///< Allocated here. Over all rows, these add up to the total.
  Estimate cumulative;  ///< Allocated here or in anything called from here.
  /// The call path that holds most of `self`, nearest caller first. Only the first `Top::rows_with_callers` have one.
  std::vector<std::string> callers;
  /// For each of `callers`, the share of `self` that came by way of the path so far, from 0 to 1.
  std::vector<double> caller_shares;
  std::string file;   ///< Where most of `self` was allocated; empty if unknown, or if the row has no call path.
  unsigned line = 0;  ///< The line in `file`.
  /// Where its callers differ, the two to four main ones, largest first.
  std::vector<CallerBranch> branches = {};
  /// If the profile has ages and the metric is `inuse_space`: the shares of `self` that were allocated in each tenth of
  /// the process's life, oldest first.
  std::optional<std::array<double, 10>> ages = {};
  AgeShape age_shape = AgeShape::unknown;  ///< What `ages` suggest.
};

/// Why a profile's total differs from the process's resident set. The five parts add up to `rss`.
struct RssBreakdown {
  double rss = 0;            ///< The resident set, in bytes.
  double profiled = 0;       ///< The profile's estimate of the live heap.
  double unprofiled = 0;     ///< What the allocator counts as live beyond that; it may be below zero.
  double fragmentation = 0;  ///< Free space in pages that hold live objects.
  double held = 0;           ///< Freed pages that jemalloc keeps, and its own tables.
  double outside = 0;        ///< Code, stacks and other mappings; below zero if allocated pages were never touched.
  /// The likeliest cause of `unprofiled`: `sampling_error`, `overhead`, `late_activation`, `reset`, `in_flight` or
  /// `unsampled`. docs/statistics.md explains each.
  std::string unprofiled_cause = "sampling_error";
};

/// Who holds the memory. It can be iterated and indexed like its `rows`.
struct Top {
  static constexpr std::size_t rows_with_callers = 100;  ///< How many of the first rows have a call path.

  Profile profile;                            ///< What the rows are of.
  Metric metric = Metric::inuse_space;        ///< What the figures count.
  bool cumulative = false;                    ///< Whether the rows are sorted by their cumulative values.
  Estimate total = {};                        ///< Of all that the query keeps, whatever its limit.
  double unnamed = 0;                         ///< How much of the total is charged to frames that have no name.
  std::vector<TopRow> rows = {};              ///< Largest first; in a diff, by size of change.
  std::size_t omitted = 0;                    ///< Rows beyond the limit.
  std::vector<std::string> warnings = {};     ///< The profile's, and where names are lacking.
  std::optional<RssBreakdown> memory = {};    ///< For one dump taken by jeheap, when the metric is `inuse_space`.
  std::vector<Warning> warning_details = {};  ///< The same, each with its code.

  /// The first of `rows`.
  [[nodiscard]] auto begin() const { return rows.begin(); }
  /// The end of `rows`.
  [[nodiscard]] auto end() const { return rows.end(); }
  /// The number of `rows`.
  [[nodiscard]] std::size_t size() const { return rows.size(); }
  /// Whether there are no `rows`.
  [[nodiscard]] bool empty() const { return rows.empty(); }
  /// One of `rows`, which must be there.
  const TopRow& operator[](std::size_t index) const { return rows[index]; }
};

/// Throws `Error` if the profile lacks the query's metric or thread.
JEHEAP_API Top top(const Profile& profile, const Query& query = {});

}  // namespace v1
}  // namespace jeheap
