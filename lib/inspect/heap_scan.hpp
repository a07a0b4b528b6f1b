#pragma once

#include <jeheap/inspect.hpp>

#include "inspect/object_types.hpp"
#include "process/opened_process.hpp"
#include "process/profiler_tables.hpp"
#include "process/thread_caches.hpp"
#include "retention/object_graph.hpp"

namespace jeheap::detail {

/// Where roots were found. `Root::source` is an index into a list of these.
struct RootSource {
  enum class Kind : std::uint8_t { variables, stack, registers, thread_local_storage, named };

  Kind kind = Kind::named;
  std::string name = {};                 ///< For `named`, which is a mapping or the like.
  const TargetModule* module = nullptr;  ///< For `variables`.
  std::size_t thread = 0;                ///< For the others, an index into `HeapScan::threads`.
};

/// All that is taken from a process while it is stopped. The process must outlive it.
struct HeapScan {
  struct Thread {
    TargetThread state;
    /// It is in a system call that jemalloc never makes, and so is not halfway through a change to the heap.
    bool is_at_rest;
    std::string stack = {};  ///< From its stack pointer up, for unwinding.
  };
  struct Sample {
    ObjectId object;
    std::uint64_t site;
  };
  struct Profiler {
    ProfilerTables tables;
    std::uint64_t interval;
  };

  /// The source of what jemalloc holds for itself.
  static constexpr std::uint32_t allocator_source = 0;

  explicit HeapScan(const OpenedProcess& process)
      : graph(process.target->processor->pointer_mask), types(*process.target, process.modules) {}

  ObjectGraph graph;
  std::vector<RootSource> sources = {{.name = "jemalloc's own tables and caches"}};
  std::vector<Thread> threads;
  ObjectTypes types;
  std::vector<ObjectTypes::TypeId> object_types;
  std::vector<Sample> samples;  ///< Some may be of no site that is known.
  std::vector<Profiler> profilers;
  Warnings warnings;
  Seconds paused = {};
  std::string last_step = "listing the objects";
};

/// Throws `Error` if the pause would be too long, or the heap's structures do not fit together.
std::unique_ptr<HeapScan> scan_heap(OpenedProcess& process, const InspectOptions& options);

}  // namespace jeheap::detail
