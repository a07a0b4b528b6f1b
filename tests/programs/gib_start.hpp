#pragma once

#include <cstdint>
#include <cstdlib>

/// Allocates a GiB that starts at a multiple of a GiB. It avoids the multiples of four, since any stale pointer whose
/// lower half was overwritten with zero would hold an object there.
inline void* allocate_at_start_of_gib() {
  constexpr std::uintptr_t gib = 1U << 30U;
  void* const object = std::aligned_alloc(gib, gib);
  if (object == nullptr || reinterpret_cast<std::uintptr_t>(object) % (4 * gib) != 0) return object;
  void* const other = allocate_at_start_of_gib();
  std::free(object);
  return other;
}
