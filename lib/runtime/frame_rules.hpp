#pragma once

#include <cstdint>

// Reads x86-64 call frame information from the loaded modules, with no lock and no allocation.
namespace jeheap::detail {

/// DWARF's numbers for the registers that lead from a frame to its caller.
enum class Register : std::uint8_t { rbp = 6, rsp = 7, return_address = 16, frame_address = 254, other = 255 };

/// A register plus an offset.
struct Place {
  Register base = Register::other;
  std::int64_t offset = 0;
};

/// How to leave the frame at one instruction.
struct FrameRules {
  Place frame;                  ///< The caller's stack pointer,
  bool frame_indirect = false;  ///< or where that is stored.
  Place return_address;         ///< Where it is stored; `other` in a thread's outermost frame.
  Place rbp;                    ///< Where the caller's is stored, if `rbp_saved`.
  bool rbp_saved = false;
  bool signal = false;  ///< The caller was interrupted, so its address is not a return address.
};

enum class Described : std::uint8_t { yes, no, unreadable };

/// `no` is for code with no such information, as generated code is.
Described find_frame_rules(std::uintptr_t instruction, FrameRules& rules);

}  // namespace jeheap::detail
