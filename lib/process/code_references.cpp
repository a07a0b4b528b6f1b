#include "process/code_references.hpp"

namespace jeheap::detail {
namespace {

using ReferenceUse = CodeReference::Use;

std::uint64_t through_table(const TargetModule& module, std::uint64_t address) {
  return module.relocated.holds(address) ? field_at(module.bytes_at(address, word_size), 0) : address;
}

// A ModRM byte of this form is followed by an offset from the end of the instruction.
bool is_relative_operand(char byte) { return (static_cast<unsigned char>(byte) & 0xc7U) == 0x05; }

// This tries each byte as an opcode. One that is part of another instruction leads nowhere in the module.
std::vector<CodeReference> x86_64_references(const TargetModule& module, std::uint64_t start, std::string_view code) {
  std::vector<CodeReference> found;
  for (std::size_t at = 0; at + 5 < code.size(); ++at) {
    const std::string_view rest = code.substr(at);
    const std::uint64_t here = start + at;
    const auto add = [&](std::uint64_t base, std::size_t offset_at, ReferenceUse use) {
      const auto offset = static_cast<std::uint64_t>(std::int64_t{field_at<std::int32_t>(rest, offset_at)});
      found.push_back({here, through_table(module, base + offset), use});
    };
    const bool movzbl = rest.starts_with("\x0f\xb6") && is_relative_operand(rest[2]);
    const bool cmpb = rest.starts_with("\x80\x3d");
    const bool movb = rest[0] == '\x8a' && is_relative_operand(rest[1]);
    const bool mov_or_lea = (rest[0] == '\x8b' || rest[0] == '\x8d') && is_relative_operand(rest[1]);
    // In a program that cannot be moved, the linker turns a look-up in the table of addresses into this.
    const bool mov_constant = rest[0] == '\xc7' && (static_cast<unsigned char>(rest[1]) & 0xf8U) == 0xc0;
    if (movzbl) add(here + 7, 3, ReferenceUse::loads_byte);
    if (cmpb) add(here + 7, 2, ReferenceUse::loads_byte);
    if (movb) add(here + 6, 2, ReferenceUse::loads_byte);
    if (mov_or_lea) add(here + 6, 2, ReferenceUse::other);
    if (mov_constant) add(0, 2, ReferenceUse::other);
    if (rest[0] == '\xe8') add(here + 5, 1, ReferenceUse::calls);
  }
  return found;
}

/// An address takes two or three instructions on aarch64, so this follows what the registers hold.
class Aarch64References {
 public:
  explicit Aarch64References(const TargetModule& module) : module_(module) {}

  std::vector<CodeReference> read(std::uint64_t start, std::string_view code) && {
    for (std::size_t at = 0; at + sizeof word_ <= code.size(); at += sizeof word_) {
      here_ = start + at;
      word_ = field_at<std::uint32_t>(code, at);
      follow_instruction();
    }
    std::erase_if(found_, [](const CodeReference& one) { return one.address == 0; });
    return std::move(found_);
  }

 private:
  struct Value {
    std::uint64_t address;
    std::optional<std::size_t> reference = {};  ///< The one that says that this address was taken.
  };

  [[nodiscard]] bool is(std::uint32_t mask, std::uint32_t pattern) const { return (word_ & mask) == pattern; }
  [[nodiscard]] std::uint64_t bits(unsigned first, unsigned count) const {
    return word_ >> first & ((1U << count) - 1);
  }
  [[nodiscard]] std::uint64_t signed_bits(unsigned first, unsigned count) const {
    const std::uint64_t sign = std::uint64_t{1} << (count - 1);
    return (bits(first, count) ^ sign) - sign;
  }

  Value take_address(std::uint64_t address) {
    found_.push_back({here_, address});
    return {address, found_.size() - 1};
  }

  // GCC reaches a file's variables from one anchor. An address that leads on to another is thus no reference itself.
  std::optional<std::uint64_t> base_plus(std::uint64_t offset) {
    const std::optional<Value>& base = registers_[bits(5, 5)];
    if (!base) return std::nullopt;
    if (base->reference) found_[*base->reference].address = 0;
    return base->address + offset;
  }

  std::optional<Value> load(std::uint64_t offset) {
    const std::optional<std::uint64_t> address = base_plus(offset);
    if (!address) return std::nullopt;
    if (module_.relocated.holds(*address)) return take_address(through_table(module_, *address));
    found_.push_back({here_, *address, bits(30, 2) == 0 ? ReferenceUse::loads_byte : ReferenceUse::other});
    return std::nullopt;
  }

  void follow_instruction() {
    constexpr std::size_t scratch_registers = 19;
    constexpr std::size_t zero_or_stack = 31;
    const bool is_branch = is(0x1c000000, 0x14000000);
    const bool is_store = is(0x0a400000, 0x08000000);
    if (is(0xfc000000, 0x94000000))  // bl
      found_.push_back({here_, here_ + 4 * signed_bits(0, 26), ReferenceUse::calls});
    // After a call or a jump, these hold what some other code left there.
    if (is(0x7c000000, 0x14000000) || is(0xfe000000, 0xd6000000))  // b, bl; br, blr, ret
      std::fill_n(registers_.begin(), scratch_registers, std::nullopt);
    if (is_branch || is_store) return;

    std::optional<Value> result;
    const std::uint64_t distance = signed_bits(5, 19) << 2U | bits(29, 2);
    if (is(0x9f000000, 0x90000000)) {  // adrp
      result = Value{((here_ >> 12U) + distance) << 12U};
    } else if (is(0x9f000000, 0x10000000)) {  // adr
      result = take_address(here_ + distance);
    } else if (is(0xff800000, 0x91000000)) {  // add with a constant
      if (const auto sum = base_plus(bits(10, 12) << (12 * bits(22, 1)))) result = take_address(*sum);
    } else if (is(0xffe0ffe0, 0xaa0003e0)) {  // mov
      result = registers_[bits(16, 5)];
    } else if (is(0x3fc00000, 0x39400000)) {  // ldr, ldrb, ldrh
      result = load(bits(10, 12) << bits(30, 2));
    } else if (is(0x3fe00c00, 0x38400000)) {  // ldur, ldurb, ldurh
      result = load(signed_bits(12, 9));
    } else if (is(0x3e400000, 0x28400000)) {  // ldp, which has a second result
      registers_[bits(10, 5)].reset();
    }
    if (bits(0, 5) != zero_or_stack) registers_[bits(0, 5)] = result;
  }

  const TargetModule& module_;
  std::uint64_t here_ = 0;
  std::uint32_t word_ = 0;
  std::array<std::optional<Value>, 32> registers_;
  std::vector<CodeReference> found_;
};

}  // namespace

std::vector<CodeReference> references_in(const TargetModule& module, Range code) {
  const std::string bytes = module.bytes_at(code.start, code.size());
  return module.machine == EM_AARCH64 ? Aarch64References(module).read(code.start, bytes)
                                      : x86_64_references(module, code.start, bytes);
}

}  // namespace jeheap::detail
