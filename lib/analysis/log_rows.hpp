#pragma once

#include "analysis/rollup.hpp"
#include "model/log_data.hpp"

namespace jeheap::detail {

/// A log seen through a query. Both must outlive it.
struct LogRows {
  LogRows(const LogData& log, Query chosen);
  LogRows(const LogRows&) = delete;
  LogRows& operator=(const LogRows&) = delete;
  ~LogRows() = default;

  const Query query;
  View view;
  Table<SampleId, RowId> rows;  ///< None if the query drops the sample.
  Warnings warnings;
};

}  // namespace jeheap::detail
