#include "symbolize/match/call_check.hpp"

#include <algorithm>

#include "symbolize/elf/byte_reader.hpp"

namespace jeheap::detail {
namespace {

using namespace std::string_view_literals;

// The size of the x86 instruction FF /2 at the front, or 0 if it is another.
std::size_t indirect_call_size(std::string_view code) {
  ByteReader in(code);
  const unsigned opcode = in.byte();
  const unsigned operand = in.byte();
  if (opcode != 0xff || (operand >> 3U & 7U) != 2) return 0;
  const unsigned mode = operand >> 6U;
  if (mode == 3) return 2;
  const bool indexed = (operand & 7U) == 4;
  const unsigned base = (indexed ? in.byte() : operand) & 7U;
  const std::size_t displacement = mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
  return (indexed ? 3 : 2) + displacement;
}

bool follows_x86_call(const ElfFile& file, std::uint64_t address, std::string_view before) {
  if (before.size() >= 5 && before[before.size() - 5] == '\xe8') {
    const auto distance = static_cast<std::int32_t>(ByteReader(before, before.size() - 4).fixed(4));
    if (!file.code_from(address + static_cast<std::uint64_t>(distance)).empty()) return true;
  }
  for (std::size_t size = 2; size <= std::min<std::size_t>(7, before.size()); ++size) {
    if (indirect_call_size(before.substr(before.size() - size)) == size) return true;
  }
  return false;
}

bool follows_aarch64_call(std::uint64_t address, std::string_view before) {
  if (address % 4 != 0 || before.size() < 4) return false;
  const std::uint64_t word = ByteReader(before, before.size() - 4).fixed(4);
  // BL, BLR, and BLR with pointer authentication.
  return (word & 0xfc000000U) == 0x94000000U || (word & 0xfffffc1fU) == 0xd63f0000U ||
         (word & 0xfefff800U) == 0xd63f0800U;
}

}  // namespace

bool can_check_calls(const ElfFile& file) {
  const unsigned machine = file.header.e_machine;
  return file.has_code && (machine == EM_X86_64 || machine == EM_386 || machine == EM_AARCH64);
}

bool follows_call(const ElfFile& file, std::uint64_t address) {
  const std::string_view before = file.code_before(address);
  return file.header.e_machine == EM_AARCH64 ? follows_aarch64_call(address, before)
                                             : follows_x86_call(file, address, before);
}

bool is_signal_return(const ElfFile& file, std::uint64_t address) {
  // Each loads the number of rt_sigreturn and makes the system call.
  const std::string_view code = file.code_from(address);
  return code.starts_with("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"sv) ||
         code.starts_with("\xb8\x0f\x00\x00\x00\x0f\x05"sv) || code.starts_with("\x68\x11\x80\xd2\x01\x00\x00\xd4"sv);
}

}  // namespace jeheap::detail
