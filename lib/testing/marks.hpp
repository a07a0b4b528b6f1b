#pragma once

#include <cstdint>

#include "runtime/jemalloc.hpp"

// Inside a scope, every stack ends with a made-up frame, its mark. Marks rise with each scope that opens, so a
// dump alone tells which objects are a scope's. Nothing is reset or subtracted.
namespace jeheap::detail {

class StackAliases;

using Mark = std::uint64_t;

/// Of objects allocated from when scope number `epoch` opened until the next did. Scopes count from 1.
constexpr Mark scope_mark(std::uint32_t epoch) { return 0xee000000U + Mark{epoch} * (Mark{1} << 32U); }
constexpr std::uint32_t epoch_of(Mark mark) { return static_cast<std::uint32_t>(mark >> 32U); }
/// Of that scope's planted objects.
constexpr Mark planted_mark(std::uint32_t epoch) { return scope_mark(epoch) + 1; }
constexpr bool is_in_scope(Mark mark, std::uint32_t epoch) {
  return mark % (Mark{1} << 32U) == scope_mark(0) && mark >= scope_mark(epoch);
}

/// Stacks are marked from the first call until the second. The first throws `Error` if jemalloc takes no hook.
void start_marking(const Jemalloc& jemalloc);
void stop_marking();

std::uint32_t next_epoch();

/// The hook's state for the calling thread.
struct ThreadMarks {
  int muted = 0;                     ///< Above 0, allocations get no mark, and so are in no scope.
  Mark planting = 0;                 ///< If set, allocations get this mark.
  unsigned planted = 0;              ///< How many did.
  std::uint64_t planting_frame = 0;  ///< If set, they also get this frame.
  StackAliases* aliases = nullptr;   ///< Of the latest scope that this thread opened, while that is open.
};
ThreadMarks& thread_marks();

}  // namespace jeheap::detail
