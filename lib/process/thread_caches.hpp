#pragma once

#include "process/target_heap.hpp"

namespace jeheap::detail {

/// The objects that a thread has freed and keeps for itself. To the extent map they still look allocated.
struct ThreadCache {
  const TargetThread* thread;
  Range storage;               ///< It also holds stale pointers, to objects that have since been handed out.
  std::vector<Range> entries;  ///< The parts of that which point to cached objects.
};

/// The static thread-local storage of all modules lies below a thread's `fs_base`, and takes at most this much.
std::uint64_t thread_local_bytes(const TargetModules& modules);

Range local_storage_of(const Target& target, const TargetThread& thread, std::uint64_t local_bytes);

/// Finds the caches in that storage by their form. The threads must be still, and outlive the result.
std::vector<ThreadCache> find_thread_caches(const Target& target, std::span<const TargetThread> threads,
                                            std::uint64_t local_bytes);

/// The addresses of their objects, sorted.
std::vector<std::uint64_t> cached_objects(const Target& target, std::span<const ThreadCache> caches);

}  // namespace jeheap::detail
