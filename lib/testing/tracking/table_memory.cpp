#include "testing/tracking/table_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <new>

namespace jeheap::detail {
namespace {

struct TableChunk {
  const TableChunk* previous;
  std::size_t size;
  std::atomic<std::size_t> used;
};

constinit std::atomic<TableChunk*> latest_chunk = nullptr;

}  // namespace

void* take_table_memory(std::size_t bytes) {
  constexpr std::size_t least_chunk = 16U << 20U;
  bytes = (bytes + 7) / 8 * 8;
  for (TableChunk* chunk = latest_chunk.load(std::memory_order_acquire);;) {
    if (const std::size_t start = chunk != nullptr ? chunk->used.fetch_add(bytes) : 0;
        start != 0 && start + bytes <= chunk->size)
      return reinterpret_cast<char*>(chunk) + start;
    const std::size_t size = std::max(least_chunk, 2 * bytes);
    void* const memory =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) abort_tracking("there is no memory left for its tables. Raise the limit on memory.");
    // The tables are sparse, and a huge page would make all of one resident.
    madvise(memory, size, MADV_NOHUGEPAGE);
    auto* const fresh = new (memory) TableChunk{chunk, size, sizeof(TableChunk)};
    if (latest_chunk.compare_exchange_strong(chunk, fresh))
      chunk = fresh;
    else
      munmap(memory, size);
  }
}

std::vector<Range> table_memory_ranges() {
  std::vector<Range> ranges;
  for (const TableChunk* chunk = latest_chunk; chunk != nullptr; chunk = chunk->previous) {
    const auto start = reinterpret_cast<std::uint64_t>(chunk);
    ranges.push_back({start, start + chunk->size});
  }
  return ranges;
}

void abort_tracking(std::string_view cause) {
  for (const std::string_view part : {std::string_view("jeheap: the leak checks cannot go on: "), cause, {"\n"}}) {
    if (write(STDERR_FILENO, part.data(), part.size()) < 0) break;
  }
  std::abort();
}

}  // namespace jeheap::detail
