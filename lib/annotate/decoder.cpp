#include "annotate/decoder.hpp"

#include <capstone/capstone.h>

#include "base/loaded_library.hpp"
#include "base/text.hpp"

namespace jeheap::detail {
namespace {

// Its tables take longer to load than most reports take to make, so only a listing pays for them.
struct Capstone {
  std::string name = fmt::format("libcapstone.so.{}", CS_API_MAJOR);
  LoadedLibrary library{{name.c_str()}, fmt::format("listing instructions needs {}. Install Capstone.", name)};
  decltype(&cs_open) open = library.find("cs_open");
  decltype(&cs_option) option = library.find("cs_option");
  decltype(&cs_disasm) disassemble = library.find("cs_disasm");
  decltype(&cs_free) free = library.find("cs_free");
  decltype(&cs_close) close = library.find("cs_close");
};

// Capstone 4 lacks many of AVX-512's instructions. These prefixes give away their size all the same, which keeps the
// decoding in step; anything else unknown is skipped a byte at a time.
std::size_t unknown_x86_size(std::string_view code) {
  if (code.size() < 8 || code[0] != '\x62') return 1;
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(code[at]); };
  const unsigned mode = byte(5) >> 6U;
  const bool indexed = mode != 3 && (byte(5) & 7U) == 4;
  const unsigned base = byte(indexed ? 6 : 5) & 7U;
  const std::size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
  return 6U + (indexed ? 1U : 0U) + displacement + ((byte(1) & 7U) == 3 ? 1U : 0U);
}

}  // namespace

std::vector<Decoded> decode(const ElfFile& file, std::uint64_t start, std::uint64_t end) {
  const unsigned machine = file.header.e_machine;
  const bool arm = machine == EM_AARCH64;
  if (!arm && machine != EM_X86_64 && machine != EM_386) return {};
  static const Capstone capstone;
  csh handle = 0;
  if (capstone.open(arm ? CS_ARCH_ARM64 : CS_ARCH_X86,
                    arm                 ? CS_MODE_ARM
                    : machine == EM_386 ? CS_MODE_32
                                        : CS_MODE_64,
                    &handle) != CS_ERR_OK)
    return {};
  const auto close = [](csh* open) { capstone.close(open); };
  const std::unique_ptr<csh, decltype(close)> closer(&handle, close);
  if (!arm) capstone.option(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);  // as objdump, gdb and jeprof show it

  std::vector<Decoded> result;
  for (std::string_view code = file.code_from(start).substr(0, end - start); !code.empty();) {
    Decoded one{start, arm ? 4 : unknown_x86_size(code), "(unknown)"};
    cs_insn* instruction = nullptr;
    if (capstone.disassemble(handle, reinterpret_cast<const std::uint8_t*>(code.data()), code.size(), start, 1,
                             &instruction) == 1) {
      const std::string_view mnemonic = instruction->mnemonic;
      std::string_view operands = instruction->op_str;
      one = {start, instruction->size, fmt::format("{}{}{}", mnemonic, operands.empty() ? "" : " ", operands)};
      consume(operands, "#");
      if (mnemonic.starts_with("call") || mnemonic == "bl") one.target = to_number(operands, 16).value_or(0);
      capstone.free(instruction, 1);
    }
    start += one.size;
    code.remove_prefix(std::min(one.size, code.size()));
    result.push_back(std::move(one));
  }
  return result;
}

}  // namespace jeheap::detail
