#pragma once

#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstddef>
#include <optional>
#include <string_view>

#include "runtime/frame_rules.hpp"
#include "runtime/stack_memory.hpp"

// What the stack walker learns from a processor's instructions, where there is no call frame information to go by.
namespace jeheap::detail {

/// Generated code keeps a frame pointer, which leads to its caller's and to the return address.
constexpr FrameRules rules_by_frame_pointer = {.frame = {Register::frame_pointer, 16},
                                               .return_address = {Register::frame_address, -8},
                                               .frame_pointer = {Register::frame_address, -16},
                                               .frame_pointer_saved = true};

#ifdef __x86_64__

/// Whether a frame pointer also tells the caller's stack pointer.
constexpr bool frame_pointer_ends_frame = true;
/// Whether the code that a signal handler returns to has call frame information that can be trusted.
constexpr bool signal_frames_are_described = true;

/// The likely rules of the undescribed code that a call returns to, or none if that cannot be read. CPython 3.12's
/// trampoline keeps no frame pointer, and is known by its instructions: `call *%rcx; add $8, %rsp; ret`.
inline std::optional<FrameRules> guess_rules(Address return_address) {
  constexpr std::string_view trampoline = "\xff\xd1\x48\x83\xc4\x08\xc3";
  constexpr Address its_call_size = 2;
  const auto code = read_through_kernel<std::array<char, trampoline.size()>>(return_address - its_call_size);
  if (!code) return std::nullopt;
  if (!std::ranges::equal(*code, trampoline)) return rules_by_frame_pointer;
  return FrameRules{{Register::stack_pointer, 16}, {Register::frame_address, -8}, {}};
}

/// Gives nothing if the code cannot be read.
inline std::optional<bool> follows_call(Address address) {
  // A direct call is E8 and a 32-bit distance. An indirect one is FF, a byte with 2 in bits 3 to 5, and up to 5 more.
  constexpr std::size_t longest_call = 7;
  constexpr std::size_t direct_call_size = 5;
  const auto before = read_through_kernel<std::array<std::uint8_t, longest_call>>(address - longest_call);
  if (!before) return std::nullopt;
  const auto starts_indirect_call = [](unsigned first, unsigned next) {
    return first == 0xff && (next >> 3U & 7U) == 2;
  };
  return (*before)[longest_call - direct_call_size] == 0xe8 ||
         std::ranges::adjacent_find(*before, starts_indirect_call) != before->end();
}

#elif defined(__aarch64__)

constexpr bool frame_pointer_ends_frame = false;
// Linux 5.8 dropped their description, which had left out the stack pointer and the interrupted instruction.
constexpr bool signal_frames_are_described = false;

/// A signal handler returns to `mov x8, #SYS_rt_sigreturn; svc #0`, with the interrupted registers on the stack.
inline std::optional<FrameRules> guess_rules(Address return_address) {
  constexpr std::array<std::uint32_t, 2> signal_return = {0xd2801168, 0xd4000001};
  // The `_start` of a program that was linked with an old glibc is undescribed, and its frame pointer leads to argv.
  constexpr Address longest_start = 128;
  if (return_address - getauxval(AT_ENTRY) < longest_start) return std::nullopt;
  const auto code = read_through_kernel<std::array<std::uint32_t, 2>>(return_address);
  if (!code) return std::nullopt;
  if (*code != signal_return) return rules_by_frame_pointer;
  const auto saved = [](std::size_t offset) {
    constexpr std::size_t registers = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);
    return FramePlace{Register::stack_pointer, static_cast<std::int32_t>(registers + offset)};
  };
  return FrameRules{.frame = saved(offsetof(mcontext_t, sp)),
                    .return_address = saved(offsetof(mcontext_t, pc)),
                    .frame_pointer = saved(offsetof(mcontext_t, regs[29])),
                    .frame_indirect = true,
                    .frame_pointer_saved = true,
                    .signal = true};
}

inline std::optional<bool> follows_call(Address address) {
  constexpr std::uint32_t bl = 0x94000000;
  constexpr std::uint32_t any_blr = 0xd63f0000;
  const auto before = read_through_kernel<std::uint32_t>(address - sizeof(std::uint32_t));
  if (!before || address % sizeof *before != 0) return std::nullopt;
  return (*before & 0xfc000000) == bl || (*before & 0xfeff0000) == any_blr;
}

#endif

}  // namespace jeheap::detail
