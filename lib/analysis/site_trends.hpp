#pragma once

#include "analysis/steps.hpp"

namespace jeheap::detail {

/// One process's rows, and their total, over its steps.
struct SiteTrends {
  /// It bridges each reset of the profiler, and warns of it.
  SiteTrends(const SeriesData& series, const SeriesProcess& process, const Steps& steps, Warnings& warnings);

  TrendRow total;
  std::vector<TrendRow> rows;  ///< With their callers.
  std::vector<Measure> totals;
};

}  // namespace jeheap::detail
