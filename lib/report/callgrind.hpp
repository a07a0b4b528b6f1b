#pragma once

#include <string>
#include <string_view>

#include "analysis/call_graph.hpp"

namespace jeheap::detail {

/// What a row stands for in a callgrind file.
struct SourcePlace {
  std::string function;
  std::string file;
  unsigned line = 0;
};

/// `events` names one column of costs; for a diff with `both_sides`, two.
std::string write_callgrind(const Paths& paths, const Table<RowId, SourcePlace>& places, std::string_view events,
                            bool both_sides);

}  // namespace jeheap::detail
