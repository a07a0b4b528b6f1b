#pragma once

#include <atomic>
#include <cstddef>
#include <string_view>
#include <vector>

#include "base/range.hpp"

// The tracker runs inside malloc, so its tables come straight from the kernel. They are never given back.
namespace jeheap::detail {

/// Zeroed memory, aligned to 8. It takes no lock. Without its tables the tracker would call held memory lost, so when
/// there is no more it ends the process with a message.
void* take_table_memory(std::size_t bytes);

/// The table that `pointer` leads to, which is made at its first use. Of two threads that make it, one wastes its own.
template <typename Row>
Row* table_at(std::atomic<Row*>& pointer, std::size_t rows) {
  Row* known = pointer.load(std::memory_order_acquire);
  if (known != nullptr) [[likely]]
    return known;
  auto* const fresh = static_cast<Row*>(take_table_memory(rows * sizeof(Row)));
  return pointer.compare_exchange_strong(known, fresh) ? fresh : known;
}

/// All that has been taken from the kernel for that.
std::vector<Range> table_memory_ranges();

/// Says that the tracker cannot go on, and aborts. It does not allocate.
[[noreturn]] void abort_tracking(std::string_view cause);

}  // namespace jeheap::detail
