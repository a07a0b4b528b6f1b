#pragma once

#include <array>
#include <vector>

#include "runtime/stack_memory.hpp"

// A search must not look at the frames that were made after the checked code returned. They lie where its frames lay,
// and their unused slots still have its pointers, which would hide its leaks.
namespace jeheap::detail {

/// DWARF's numbers for the registers that a call leaves as they were.
#if defined(__x86_64__)
inline constexpr std::array kept_register_numbers = {3, 6, 12, 13, 14, 15};
#elif defined(__aarch64__)
inline constexpr std::array kept_register_numbers = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28,
                                                     29, 72, 73, 74, 75, 76, 77, 78, 79};
#else
inline constexpr std::array<int, 0> kept_register_numbers = {};
#endif

/// The innermost frame of the searching thread that can hold anything, and the registers that it will get back.
struct CallerState {
  Address stack_pointer = 0;
  std::array<Address, kept_register_numbers.size()> registers = {};
};

/// This thread's stack at one moment.
class OpenFrames {
 public:
  /// It unwinds with libgcc, which alone follows all of the callers' registers.
  static OpenFrames here();

  /// The frame that has this return address.
  [[nodiscard]] CallerState caller_at(const void* return_address) const;
  /// The innermost frame that has been there since the earlier path; or else as `caller_at`.
  [[nodiscard]] CallerState caller_since(const OpenFrames& earlier, const void* return_address) const;

  /// Forgets the registers, which would otherwise hold objects for as long as the path is kept.
  OpenFrames& without_registers();

 private:
  struct Frame {
    Address address;
    CallerState state;
  };
  std::vector<Frame> frames_;  ///< Innermost first.
};

}  // namespace jeheap::detail
