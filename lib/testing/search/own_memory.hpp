#pragma once

#include <fcntl.h>

#include <array>
#include <string_view>

#include "base/files.hpp"
#include "base/range.hpp"
#include "base/threads.hpp"
#include "runtime/stack_memory.hpp"
#include "testing/search/scratch.hpp"

namespace jeheap::detail {

/// Reads this process's memory where a page may be protected, or be unmapped at any moment. It does not allocate.
class OwnMemory {
 public:
  /// Shows `use(address, bytes)` what can be read of the range, a piece at a time, until that returns false. Unless the
  /// memory is shared, it passes over pages that were never written to, which is most of a large buffer or table.
  template <typename Use>
  void scan(Range range, bool is_shared, Use use) {
    // With this much of the last piece, a pointer keeps its neighbours, and one that is not on a word stays whole.
    constexpr Address overlap = 16;
    const Address first = range.start = range.start / sizeof(Address) * sizeof(Address);
    while (!range.empty()) {
      const Range piece = next_used_part(range, is_shared);
      if (piece.empty()) return;
      const Address start =
          piece.start == range.start && piece.start - first >= overlap ? piece.start - overlap : piece.start;
      const std::size_t copied = copy(start, piece.end - start);
      if (copied != 0 && !use(start, std::string_view(&buffer_[0], copied))) return;
      // A copy that fails in the overlap has failed in the page before, and must start again after that.
      if (copied == 0 && start != piece.start) return scan({piece.start, range.end}, is_shared, use);
      range.start = start + copied == piece.end ? piece.end : (start + copied) / page_size * page_size + page_size;
    }
  }

 private:
  static constexpr Address piece_size = 32U << 10U;

  /// No more than `piece_size` of it.
  Range next_used_part(Range range, bool is_shared);
  bool is_used(Address address, Address end, bool is_shared);
  /// Into `buffer_`. Returns how many bytes could be read.
  std::size_t copy(Address start, std::size_t size);

  pid_t thread_ = own_thread_id();
  Scratch<char> buffer_{piece_size + page_size};
  Descriptor page_map_{open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC)};
  Range mapped_pages_;  ///< The numbers of those whose entries are in `page_entries_`.
  Scratch<std::uint64_t> page_entries_{512};
};

}  // namespace jeheap::detail
