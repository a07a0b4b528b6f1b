#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/range.hpp"

namespace jeheap::detail {

/// What differs between the processors whose heaps can be read. A core may be of another than the one that reads it,
/// so none of these figures comes from this machine's headers.
struct Processor {
  /// By the number in an ELF header. Null if it is neither x86-64 nor aarch64.
  static const Processor* of(unsigned machine);
  /// The same for the one that this code runs on.
  static const Processor* own();

  unsigned machine;
  /// Programs keep tags and counts above these bits of a pointer, and it must still count.
  std::uint64_t pointer_mask;
  /// A function that calls no other may keep values this far below the stack pointer.
  std::uint64_t red_zone;

  /// The size of the kernel's `user_regs_struct` in words, and places in it.
  std::size_t register_count;
  std::size_t stack_pointer;
  std::size_t program_counter;
  std::size_t call_number;
  std::size_t second_argument;

  /// For each of DWARF's numbers for the registers, its place in that struct.
  std::span<const std::uint8_t> dwarf_places;
  unsigned dwarf_stack_pointer;
  /// DWARF's numbers for the registers that a call leaves as they were, and such words of the vector registers.
  std::span<const std::uint8_t> dwarf_kept_registers;
  Range kept_vector_words;

  /// The numbers of the system calls that jemalloc makes: `futex`, and then the others.
  std::uint64_t futex_call;
  std::array<std::uint64_t, 6> allocator_calls;
};

}  // namespace jeheap::detail
