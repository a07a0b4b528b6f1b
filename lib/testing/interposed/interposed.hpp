#pragma once

#include <dlfcn.h>

#include <atomic>

// jeheap-testing is a static library, so that the definitions in this directory land in the test program, where they
// come before those of any shared library. Each is weak, to give way to the program's own.
#define JEHEAP_INTERPOSE [[gnu::weak, gnu::visibility("default")]]

namespace jeheap::detail {

/// The definition that ours hides. It keeps no static with a guard, since guards are among what is hidden.
template <auto Hidden>
decltype(Hidden) next_definition(const char* name) {
  static constinit std::atomic<void*> next = nullptr;
  if (next.load(std::memory_order_relaxed) == nullptr) [[unlikely]]
    next = dlsym(RTLD_NEXT, name);
  return reinterpret_cast<decltype(Hidden)>(next.load(std::memory_order_relaxed));
}

/// Whether our `malloc` and its siblings are the process's, and jemalloc's come next. If not, they only pass calls on.
bool allocator_is_interposed();

/// Overrides that. No object that is allocated while it is off may outlive that time.
void set_interposed(bool is_on);

/// The other way to hear of allocations, for a jemalloc that is static or is behind the program's own `malloc`. It is
/// slower, and jemalloc calls it experimental. Returns false if jemalloc refuses.
bool install_allocator_hooks();

/// Whether the tracker has heard of every allocation. If it began late, a search would call held objects lost.
bool tracked_from_the_start();

/// Does nothing. A call to it makes the linker take the file with the one-time initialisers.
void link_initialiser_functions();

}  // namespace jeheap::detail
