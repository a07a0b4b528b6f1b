#pragma once

#include "process/target_heap.hpp"

namespace jeheap::detail {

/// The objects that a thread has freed and keeps for itself. To the extent map they still look allocated.
struct ThreadCache {
  const TargetThread* thread;
  Range storage;               ///< It also holds stale pointers, to objects that have since been handed out.
  std::vector<Range> entries;  ///< The parts of that which point to cached objects.
};

/// The static thread-local storage of all modules takes at most this much.
std::uint64_t thread_local_bytes(const TargetModules& modules);

/// That storage lies below the thread pointer on x86-64, and above it on aarch64.
Range local_storage_of(const Target& target, const TargetThread& thread, std::uint64_t local_bytes);

/// Where the program's own part of it starts, which is the part next to the thread pointer.
std::uint64_t program_storage_of(const TargetThread& thread, const TargetModule& program);

/// Finds the caches in that storage by their form. The threads must be still, and outlive the result.
std::vector<ThreadCache> find_thread_caches(const Target& target, std::span<const TargetThread> threads,
                                            std::uint64_t local_bytes);

/// The addresses of their objects, sorted.
std::vector<std::uint64_t> cached_objects(const Target& target, std::span<const ThreadCache> caches);

}  // namespace jeheap::detail
