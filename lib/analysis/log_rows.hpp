#pragma once

#include "analysis/rollup.hpp"
#include "base/scoped.hpp"
#include "model/log_data.hpp"

namespace jeheap::detail {

/// A log seen through a query. Both must outlive it.
struct LogRows : Pinned {
  LogRows(const LogData& log, Query chosen);

  const Query query;
  View view;
  Table<SampleId, RowId> rows;  ///< None if the query drops the sample.
  Warnings warnings;
};

}  // namespace jeheap::detail
