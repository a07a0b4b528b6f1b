#pragma once

#include <cstdint>
#include <span>

#if defined(__x86_64__) || defined(__aarch64__)
#define JEHEAP_HAS_STACK_WALK
#endif

// Compilers describe, for each instruction, where its function keeps the caller's registers. This reads that call frame
// information from the .eh_frame sections of the loaded modules. It takes no lock and does not allocate.
namespace jeheap::detail {

/// The registers that lead from a frame to its caller. The first three have DWARF's numbers.
enum class Register : std::uint8_t {
#ifdef __aarch64__
  frame_pointer = 29,
  return_address = 30,  ///< The link register, in which a call leaves it.
  stack_pointer = 31,
#else
  frame_pointer = 6,
  stack_pointer = 7,
  return_address = 16,
#endif
  frame_address = 254,  ///< DWARF's canonical frame address, which is the caller's stack pointer.
  other = 255,          ///< Any register that the walk does not follow.
};

/// An address, as a register's value plus an offset.
struct FramePlace {
  Register base = Register::other;
  std::int32_t offset = 0;
};

/// How to get from the frame at one instruction to its caller's.
struct FrameRules {
  FramePlace frame;  ///< The frame address.
  /// Where that is stored. Its base is `other` in a thread's outermost frame, and `return_address` while it is still in
  /// that register.
  FramePlace return_address = {Register::return_address};
  FramePlace frame_pointer;     ///< Where the caller's is stored, if `frame_pointer_saved`.
  bool frame_indirect = false;  ///< `frame` is where the frame address is stored, and not its value.
  bool frame_pointer_saved = false;
  bool signal = false;  ///< A signal interrupted the caller, so its address does not follow a call.
};

/// Whether an instruction has call frame information. Generated code has none.
enum class Described : std::uint8_t { yes, no, unreadable };

/// The entry that may describe an instruction: the last in its module that starts at or before it.
struct FrameEntry {
  std::span<const std::uint8_t> bytes;  ///< Without the entry's length field.
  std::int64_t code_offset = 0;         ///< From the start of the entry's function to the instruction.
  std::uint32_t position = 0;           ///< In the module's sorted index.
  const void* module = nullptr;         ///< The loader's `link_map`.
};

/// Fills in `entry`. Its `position` is tried first, so keeping an earlier answer's there saves the search.
Described find_frame_entry(std::uintptr_t instruction, FrameEntry& entry);

/// A hash of all that `read_frame_rules` would read, so entries with one hash give the same rules.
std::uint64_t hash_of(const FrameEntry& entry);

/// Runs the entry's instructions as far as its `code_offset`.
Described read_frame_rules(const FrameEntry& entry, FrameRules& rules);

}  // namespace jeheap::detail
