#pragma once

#include <functional>
#include <vector>

#include "runtime/memory_file.hpp"

namespace jeheap::detail {

/// The jemallocs that are profiling in this process, taken as one heap. There are two when a program brings its own
/// with a prefix, as Rust's do, since its C libraries still call `malloc`.
struct Heaps {
  /// Also makes the first of them the one that `find_jemalloc` gives.
  static Heaps find();

  [[nodiscard]] std::uint64_t allocated_bytes() const;
  /// A dump with the notes that only this process can give. Throws `Error`.
  [[nodiscard]] MemoryFile dump(const std::function<std::string()>& find_maps) const;
  /// The live bytes that such a dump's samples stand for.
  [[nodiscard]] double profiled_bytes(std::string_view dump) const;

  std::vector<Jemalloc> all;
};

/// For a jemalloc with no hook, whose dumps can then only warn of it.
void note_unloading();

/// The file in memory that this thread is having jemalloc write, or -1.
int file_awaiting_jemalloc();

/// Has jemalloc log each sampled object that is freed.
void start_log(const Jemalloc& jemalloc);
/// A time by the clock of that log, in nanoseconds, that is later than any in it. That may take a tick of the clock.
std::int64_t next_log_time(const Jemalloc& jemalloc);
/// Ends the log. A forked child's also has its parent's earlier objects, so it says when the fork was. Throws `Error`.
MemoryFile finish_log(const Jemalloc& jemalloc, std::optional<std::int64_t> forked_at);

}  // namespace jeheap::detail
