#pragma once

#include <cstddef>
#include <jeheap/allocation_log.hpp>
#include <jeheap/query.hpp>
#include <map>
#include <string>
#include <vector>

namespace jeheap {
inline namespace v1 {

/// Over objects, with each sample weighted by how many objects it stands for.
struct Distribution {
  double mean = 0;  ///< The weighted mean.
  /// By percent: 0, 25, 50, 75, 90, 95, 99, 99.9 and 100, and perhaps more in later versions. Each is a value that was
  /// seen, within 0.2% of the exact percentile. It is empty if there are no objects.
  std::map<double, double> percentiles;
};

/// The freed objects that one row allocated.
struct LifetimeRow {
  std::string name;          ///< As in `TopRow`.
  std::size_t samples = 0;   ///< How many of the log's records the figures rest on.
  Estimate objects;          ///< With sampling undone.
  Estimate bytes;            ///< Their total size.
  Distribution lifetime_ns;  ///< From allocation to release.
  Distribution size;         ///< In bytes, rounded up to jemalloc's size classes.
  /// Whether half of its objects live under 10 ms, while it has 10 samples and 5% of all objects or bytes.
  bool churns = false;
};

/// How long objects lived. Those that were never freed are left out, so leaks are absent and lifetimes are biased
/// short.
struct Lifetimes {
  LifetimeRow total;  ///< Of all that the query keeps, whatever its limit.
  /// By where they were allocated. Most bytes first, or most objects for such a metric.
  std::vector<LifetimeRow> rows;
  std::size_t omitted = 0;                    ///< Rows beyond the limit.
  std::vector<std::string> warnings;          ///< As in `Profile::warnings`.
  std::vector<Warning> warning_details = {};  ///< The same, each with its code.
};

/// Throws `Error` if the log lacks the query's thread.
JEHEAP_API Lifetimes lifetimes(const AllocationLog& log, const Query& query = {});

}  // namespace v1
}  // namespace jeheap
