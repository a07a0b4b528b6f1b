#pragma once

#include "report/page_processes.hpp"

namespace jeheap::detail {

/// A trend's verdicts and rows: a `Timeline` of lib/report/page/data.js. `places` has one for each of its processes.
Json page_timeline(const Trend& trend, const std::vector<TrendPlace>& places, std::size_t detail, PageNames& names);

}  // namespace jeheap::detail
