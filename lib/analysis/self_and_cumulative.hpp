#pragma once

#include <span>
#include <utility>

#include "model/data.hpp"

namespace jeheap::detail {

struct RowSums {
  Amount self;        ///< Of the stacks that are charged to the row.
  Amount cumulative;  ///< Of all stacks that pass through it.

  void operator+=(const RowSums& other) {
    self += other.self;
    cumulative += other.cumulative;
  }
};

/// Adds up stacks by row, whatever the rows stand for. Rows with the same stacks get the very same sums.
template <typename Id>
class SelfAndCumulative {
 public:
  explicit SelfAndCumulative(std::size_t row_count = 0) : rows(row_count), last_stack_(row_count) {}

  /// `path` has the stack's rows, with the one that is charged first. A row that recurs counts once.
  void add(std::span<const Id> path, const Amount& given) {
    // Copies can stay in registers, as no row could be one of them.
    const Amount amount = given;
    const std::size_t stack = ++stacks_;
    for (const Id row : path) {
      if (index_of(row) >= rows.size()) {
        rows.resize(index_of(row) + 1);
        last_stack_.resize(rows.size());
      }
      if (std::exchange(last_stack_[row], stack) != stack) rows[row].cumulative += amount;
    }
    if (!path.empty()) rows[path[0]].self += amount;
  }

  /// It grows to hold every row that was added.
  Table<Id, RowSums> rows;

 private:
  Table<Id, std::size_t> last_stack_;
  std::size_t stacks_ = 0;
};

}  // namespace jeheap::detail
