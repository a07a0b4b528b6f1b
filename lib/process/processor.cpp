#include "process/processor.hpp"

#include <elf.h>

namespace jeheap::detail {
namespace {

constexpr std::array<std::uint8_t, 17> x86_64_places = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};
constexpr std::array<std::uint8_t, 6> x86_64_kept = {3, 6, 12, 13, 14, 15};
constexpr Processor x86_64 = {
    .machine = EM_X86_64,
    .pointer_mask = (std::uint64_t{1} << 47U) - 1,
    .red_zone = 128,
    .register_count = 27,
    .stack_pointer = 19,
    .program_counter = 16,
    .call_number = 15,
    .second_argument = 13,
    .dwarf_places = x86_64_places,
    .dwarf_stack_pointer = 7,
    .dwarf_kept_registers = x86_64_kept,
    .kept_vector_words = {},
    .futex_call = 202,
    .allocator_calls = {9, 10, 11, 12, 24, 28},  // mmap, mprotect, munmap, brk, sched_yield, madvise
};

constexpr std::array<std::uint8_t, 32> aarch64_places = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                                         11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                                         22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
constexpr std::array<std::uint8_t, 11> aarch64_kept = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
constexpr Processor aarch64 = {
    .machine = EM_AARCH64,
    .pointer_mask = (std::uint64_t{1} << 48U) - 1,
    .red_zone = 0,
    .register_count = 34,
    .stack_pointer = 31,
    .program_counter = 32,
    .call_number = 8,
    .second_argument = 1,
    .dwarf_places = aarch64_places,
    .dwarf_stack_pointer = 31,
    .dwarf_kept_registers = aarch64_kept,
    .kept_vector_words = {16, 32},  // v8 to v15
    .futex_call = 98,
    .allocator_calls = {222, 226, 215, 214, 124, 233},  // in the same order
};

}  // namespace

const Processor* Processor::of(unsigned machine) {
  if (machine == EM_X86_64) return &x86_64;
  return machine == EM_AARCH64 ? &aarch64 : nullptr;
}

const Processor* Processor::own() {
#if defined(__x86_64__)
  return &x86_64;
#elif defined(__AARCH64EL__)
  return &aarch64;
#else
  return nullptr;
#endif
}

}  // namespace jeheap::detail
