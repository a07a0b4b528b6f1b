#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include "runtime/stack_walk.hpp"

// A process has one backtrace hook and one handler for each signal, but it may hold several copies of this code: the
// preload library, libjeheap and jeheap-testing each have one. So all copies work on the state of whichever the loader
// finds first. They may be of different releases, so a change to these layouts needs a new name for the symbol that
// shared_state.cpp exports.
namespace jeheap::detail {

/// Fills or changes a stack of `*count` frames, innermost first, that has room for `most`. This is the form of
/// jemalloc's backtrace hook.
using StackEdit = void (*)(void** frames, unsigned* count, unsigned most);

/// jeheap-testing records every allocation itself, which is far cheaper than having jemalloc sample each one. Through
/// this, dumps show what was allocated inside the scope of a leak check as if it had been sampled.
struct ExactTracker {
  using Use = void (*)(void* context, const std::uint64_t* stack, std::size_t depth, std::uint64_t objects,
                       std::uint64_t bytes);

  /// Tells it that jemalloc has sampled the object that this thread is allocating. It runs inside `malloc`.
  void (*note_sample)();
  /// While the changes add up to more than 0, what this thread allocates is jeheap's own.
  void (*count_own_work)(int change);
  bool (*has_open_scope)();
  /// Shows `use` the live objects of all scopes so far that jemalloc has not sampled, by stack.
  void (*list_objects)(Use use, void* context);
};

struct ModuleHistory;
struct LabelTable;

struct SharedSignal {
  std::atomic<std::uint32_t> arrivals = 0;
  unsigned watchers = 0;
  struct sigaction previous = {};  ///< What to put back when the last watcher goes.
};

struct SharedState {
  /// By this a reader in another process finds the state, even in a stripped library.
  static constexpr std::uint64_t known_signature = 0x3170'6165'6865'6a7f;
  std::uint64_t signature = known_signature;

  // These four belong to the copy that owns the state.
  StackEdit backtrace_hook = nullptr;
  void (*signal_handler)(int) = nullptr;
  ModuleHistory* modules = nullptr;
  /// The number of the calling thread's set of labels.
  std::uint32_t& (*thread_labels)() = nullptr;

  /// Null until the first label is made.
  std::atomic<LabelTable*> labels = nullptr;

  /// The hook that jemalloc had before ours; null until ours is installed.
  std::atomic<StackEdit> original_hook = nullptr;
  /// Whether the hook walks stacks itself. Otherwise it calls the original.
  std::atomic<bool> walks = false;
  std::atomic<GeneratedFrameNamer> frame_namer = nullptr;
  std::atomic<const ExactTracker*> tracker = nullptr;

  /// The pid of the process in which a thread is changing a signal's watchers, or 0.
  std::atomic<pid_t> changing_signals = 0;
  std::array<SharedSignal, NSIG> signals = {};
  /// Called inside the handler, for a watcher that cannot wait for its next look.
  std::atomic<void (*)()> on_any_signal = nullptr;
};

/// The process's state. The first call takes the loader's lock, so the hook and the handler must not make it.
SharedState& shared_state();

/// This copy's state. Its hook and handler use it directly, since they are installed only if it is the process's.
extern constinit SharedState own_state;

}  // namespace jeheap::detail
