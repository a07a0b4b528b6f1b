#pragma once

#include <dwarf.h>

#include <array>
#include <cstdint>
#include <string_view>

// Most of a line table describes code that was not asked about. Running it mispredicts a branch at nearly every opcode,
// so it is passed over by a state machine that has no branches, and only tells opcodes from their operands.
namespace jeheap::detail {

/// The number of operands of each standard opcode, as a table's header lists them since DWARF 3.
constexpr std::string_view standard_operand_counts("\0\1\1\1\1\0\0\0\1\0\0\1", 12);

namespace line_skipping {

/// What the next byte is. The values are bit positions in `transitions`.
enum State : std::uint8_t { opcode = 0, leb128 = 8, second_last = 16, last = 24, extended_size = 32, stop = 40 };

constexpr State after_opcode(unsigned byte) {
  if (byte == 0) return extended_size;
  if (byte == DW_LNS_fixed_advance_pc) return second_last;
  return byte <= standard_operand_counts.size() && standard_operand_counts[byte - 1] != 0 ? leb128 : opcode;
}

/// For each byte, the state that follows each state. One shift then makes a step.
constexpr std::array<std::uint64_t, 256> transitions = [] {
  std::array<std::uint64_t, 256> table = {};
  for (unsigned byte = 0; byte < table.size(); ++byte) {
    const auto leads = [&](State from, State to) { table[byte] |= std::uint64_t{to} << from; };
    leads(opcode, after_opcode(byte));
    leads(leb128, byte >= 0x80 ? leb128 : opcode);
    leads(second_last, last);
    leads(last, opcode);
    // The extended opcodes of two bytes set discriminators, which are many and mean nothing here.
    leads(extended_size, byte == 2 ? second_last : stop);
  }
  return table;
}();

}  // namespace line_skipping

/// The distance to the next opcode that may end a sequence. `program` must start at an opcode, and its table must have
/// the standard ones.
inline std::size_t bytes_until_extended_opcode(std::string_view program) {
  std::uint64_t state = line_skipping::opcode;
  for (std::size_t at = 0; at < program.size(); ++at) {
    state = line_skipping::transitions[static_cast<unsigned char>(program[at])] >> (state % 64);
    if (state % 64 == line_skipping::stop) return at - 1;
  }
  return program.size();
}

}  // namespace jeheap::detail
