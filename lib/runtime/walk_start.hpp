#pragma once

#include <cstdint>

namespace jeheap::detail {

/// On aarch64 a function may sign the return address that it stores, in its unused bits.
inline std::uintptr_t without_signature(std::uintptr_t return_address) {
#ifdef __aarch64__
  // This is xpaclri, which works on the link register, and does nothing on a processor that cannot sign.
  asm("mov x30, %0\n\thint #7\n\tmov %0, x30" : "+r"(return_address) : : "x30");
#endif
  return return_address;
}

/// The frame of a function that is still running. A walk from it begins with that function's caller.
struct WalkStart {
  std::uintptr_t record = 0;  ///< Where the caller's frame pointer is saved. The return address follows it.
#ifdef __aarch64__
  std::uintptr_t end = 0;  ///< The record may lie anywhere in a frame here, so it does not tell where that ends.
  [[nodiscard]] std::uintptr_t callers_stack_pointer() const { return end; }
#else
  [[nodiscard]] std::uintptr_t callers_stack_pointer() const { return record + 2 * sizeof record; }
#endif

  bool operator==(const WalkStart&) const = default;
};

/// The frame of the function that this is written in.
[[gnu::always_inline]] inline WalkStart this_frame() {
  WalkStart start;
  start.record = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
#if defined(__aarch64__) && defined(__clang__)
  // Clang has gcc's builtin too, but there it gives the record's address.
  start.end = reinterpret_cast<std::uintptr_t>(__builtin_sponentry());
#elif defined(__aarch64__)
  start.end = reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa());
#endif
  return start;
}

}  // namespace jeheap::detail
