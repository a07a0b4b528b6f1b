// Hears of allocations through `experimental.hooks.install`. jemalloc declares its types in no installed header.

#include "runtime/jemalloc.hpp"
#include "testing/interposed/interposed.hpp"
#include "testing/tracking/jemalloc_calls.hpp"
#include "testing/tracking/tracker.hpp"

namespace jeheap::detail {
namespace {

/// The call that allocated, as jemalloc 5.3.0 numbers it. 5.3.1 has `pvalloc` before the last three.
enum AllocationCall : int {
  by_malloc,
  by_posix_memalign,
  by_aligned_alloc,
  by_calloc,
  by_memalign,
  by_valloc,
  by_mallocx
};

constinit int first_resizing_call = by_mallocx + 1;

[[gnu::always_inline]] inline void track_from_here(void* memory, std::size_t asked, std::size_t filled) {
  track_allocation(memory, asked, filled, this_frame(), Arrival::final);
  // A tail call would give up the frame before it is read.
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

void on_allocation(void* /*extra*/, int call, void* memory, std::uintptr_t /*result*/,
                   const std::uintptr_t* arguments) {
  if (memory == nullptr) return;
  const bool resizes = call >= first_resizing_call;
  const std::size_t asked = call == by_posix_memalign                                    ? arguments[2]
                            : call == by_calloc                                          ? arguments[0] * arguments[1]
                            : call == by_aligned_alloc || call == by_memalign || resizes ? arguments[1]
                                                                                         : arguments[0];
  std::size_t filled = call == by_calloc ? ~std::size_t{0} : 0;
  if (const auto* const old = reinterpret_cast<const void*>(arguments[0]); resizes && old != nullptr) {
    // jemalloc copies only after it has reported the old object freed, and a search in between would miss its pointers.
    filled = std::min(sallocx(old, 0), sallocx(memory, 0));
    std::memcpy(memory, old, filled);
  }
  track_from_here(memory, asked, filled);
}

void on_release(void* /*extra*/, int /*call*/, void* memory, const std::uintptr_t* /*arguments*/) {
  track_release(memory);
}

void on_resizing_in_place(void* /*extra*/, int /*call*/, void* memory, std::size_t old_size, std::size_t /*new_size*/,
                          std::uintptr_t /*result*/, const std::uintptr_t* arguments) {
  thread_tracking.is_moving = true;
  track_release(memory);
  track_from_here(memory, arguments[1], old_size);
  thread_tracking.is_moving = false;
}

}  // namespace

bool install_allocator_hooks() {
  struct Hooks {
    decltype(&on_allocation) allocation;
    decltype(&on_release) release;
    decltype(&on_resizing_in_place) resizing;
    void* extra;
  } hooks = {on_allocation, on_release, on_resizing_in_place, nullptr};
  const Jemalloc jemalloc = find_jemalloc();
  if (jemalloc.version() != "5.3.0") ++first_resizing_call;
  void* handle = nullptr;
  std::size_t size = sizeof handle;
  return jemalloc.mallctl != nullptr &&
         jemalloc.mallctl("experimental.hooks.install", static_cast<void*>(&handle), &size, &hooks, sizeof hooks) == 0;
}

}  // namespace jeheap::detail
