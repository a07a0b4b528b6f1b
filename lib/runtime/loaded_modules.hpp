#pragma once

#include <link.h>
#include <sys/auxv.h>

#include <array>
#include <cstdint>

// What the loader can tell without taking its lock. That needs glibc 2.35 when the program runs, but not when it is
// built, so that one build serves old systems and new.
namespace jeheap::detail {

/// glibc's `dl_find_object`.
struct FoundModule {
  std::uint64_t flags;
  void* start;
  void* end;
  link_map* entry;
  void* frame_index;  ///< Its `.eh_frame_hdr`.
  std::array<std::uint64_t, 9> reserved;
};

/// Returns 0 if the address is in a module. Call it only if `can_find_modules`.
[[gnu::weak, gnu::visibility("default")]] extern int find_module(void* address,
                                                                 FoundModule* found) asm("_dl_find_object");
inline bool can_find_modules() { return find_module != nullptr; }

/// The loader's own place in its list of modules; null in a static program, or if it cannot be found.
inline const link_map* loader_entry() {
  FoundModule loader;
  return can_find_modules() && find_module(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader) == 0 ? loader.entry
                                                                                                      : nullptr;
}

/// Whether this `link_map` is of a module that can never be unloaded.
///
/// The loader lists itself among the modules that the program started with, and `dlopen` adds to the list's end. So
/// all that come before the loader are there for good, and that part of the list can be read without a lock.
inline bool is_permanent_module(const void* module) {
  const link_map* listed = loader_entry();
  while (listed != nullptr && listed != module) listed = listed->l_prev;
  return listed != nullptr;
}

}  // namespace jeheap::detail
