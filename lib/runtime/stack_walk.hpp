#pragma once

#include <span>

#include "runtime/frame_rules.hpp"
#include "runtime/loaded_modules.hpp"
#include "runtime/walk_start.hpp"

namespace jeheap::detail {

#ifdef JEHEAP_HAS_STACK_WALK
inline bool has_stack_walk() { return can_find_modules(); }
#else
inline bool has_stack_walk() { return false; }
#endif

/// Gives the address to record for a frame of generated code, from its return address and its frame pointer.
using GeneratedFrameNamer = std::uintptr_t (*)(std::uintptr_t address, std::uintptr_t frame_pointer);

/// Fills `frames` with the return addresses on this thread's stack, innermost first, and returns how many there are.
///
/// Unlike libgcc's unwinder and libunwind, it goes on through generated code, where it has to guess. It checks every
/// read, takes no lock, allocates nothing and keeps no descriptor. So it cannot crash, hang or disturb its host, even
/// in a forked child or inside a JIT compiler's exception.
unsigned walk_stack(WalkStart start, std::span<void*> frames, GeneratedFrameNamer namer = nullptr);

}  // namespace jeheap::detail
