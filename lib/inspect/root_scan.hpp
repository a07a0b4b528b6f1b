#pragma once

#include "inspect/heap_scan.hpp"

namespace jeheap::detail {

/// What a scan has learnt of jemalloc's own memory, none of which may count as the program's pointers.
struct AllocatorMemory {
  RangeSet all;            ///< Its extents, in use or not, and its metadata.
  RangeSet never_scanned;  ///< Its extent map, and the caches whose objects were taken as free.
  std::vector<Range> metadata;
  std::vector<ThreadCache> caches;
  std::vector<ObjectId> in_flux;  ///< Objects of slabs that a thread was changing.
  NumberMap<ObjectId> large_by_record;
};

/// Adds every pointer from outside the heap. The process must be still, and the scan have its objects and threads.
void scan_roots(const OpenedProcess& process, AllocatorMemory& allocator, HeapScan& scan);

}  // namespace jeheap::detail
