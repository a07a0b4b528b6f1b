#pragma once

#include <cstdint>
#include <span>

// jemalloc keeps only a stack for each sample. So the backtrace hook ends the stack of a thread that has labels with a
// made-up frame, which holds the number of their set. The notes of a dump say what is in each set.
namespace jeheap::detail {

constexpr std::uint64_t first_label_mark = 0xfffc'0000'0000'0000;

/// The number of the stack's set of labels, or 0.
constexpr std::uint32_t label_set_of(std::span<const std::uint64_t> stack) {
  return !stack.empty() && stack.back() >> 32U == first_label_mark >> 32U ? static_cast<std::uint32_t>(stack.back())
                                                                          : 0;
}

/// The stack without what follows its last return address: our made-up frames, the 0 with which jemalloc 3 ends it, and
/// the junk that it ends with on Apple silicon.
constexpr std::span<const std::uint64_t> without_end_marks(std::span<const std::uint64_t> stack) {
  while (!stack.empty() && (stack.back() == 0 || stack.back() >> 56U != 0)) stack = stack.first(stack.size() - 1);
  return stack;
}

}  // namespace jeheap::detail
