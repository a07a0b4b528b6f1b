#include "runtime/frame_rules.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string_view>

// The numbers are those of DWARF 5, section 7.24, and of the Linux Standard Base's chapter on exception frames.
namespace jeheap::detail {
namespace {

struct Cursor {
  const std::uint8_t* at;

  template <typename Value>
  Value fixed() {
    Value value;
    std::memcpy(&value, at, sizeof value);
    at += sizeof value;
    return value;
  }
  std::uint8_t byte() { return *at++; }

  std::int64_t number(bool is_signed = false) {
    std::uint64_t value = 0;
    unsigned shift = 0;
    for (bool more = true; more; shift += 7) {
      more = (*at & 0x80U) != 0;
      value |= shift < 64 ? std::uint64_t{*at & 0x7fU} << shift : 0;
      ++at;
    }
    if (is_signed && shift < 64 && (at[-1] & 0x40U) != 0) value |= ~std::uint64_t{0} << shift;
    return static_cast<std::int64_t>(value);
  }

  // Without what it is relative to.
  std::uint64_t encoded(std::uint8_t encoding) {
    switch (encoding & 7U) {
      case 1: return static_cast<std::uint64_t>(number());
      case 2: return fixed<std::uint16_t>();
      case 3: return fixed<std::uint32_t>();
      default: return fixed<std::uint64_t>();
    }
  }

  Register column() {
    const std::int64_t value = number();
    return value == 6 || value == 7 || value == 16 ? static_cast<Register>(value) : Register::other;
  }
};

// What a module's functions share.
struct Common {
  std::int64_t code_factor = 1;
  std::int64_t data_factor = 1;
  std::uint8_t encoding = 0;
  bool augmented = false;
  bool signal = false;
  std::span<const std::uint8_t> program;
};

Common read_common(const std::uint8_t* record) {
  Cursor in{record};
  const std::uint8_t* const end = record + 4 + in.fixed<std::uint32_t>();
  in.at += 5;
  const std::string_view augmentation = reinterpret_cast<const char*>(in.at);
  in.at += augmentation.size() + 1;
  Common common;
  common.code_factor = in.number();
  common.data_factor = in.number(true);
  in.byte();
  common.augmented = augmentation.starts_with('z');
  if (common.augmented) {
    const std::int64_t size = in.number();
    Cursor data = in;
    for (const char letter : augmentation) {
      if (letter == 'R') common.encoding = data.byte();
      if (letter == 'L') data.byte();
      if (letter == 'P') data.encoded(data.byte());
      if (letter == 'S') common.signal = true;
    }
    in.at += size;
  }
  common.program = {in.at, end};
  return common;
}

class Interpreter {
 public:
  Interpreter(const Common& common, std::int64_t offset) : common_(common), left_(offset) {}

  bool run(std::span<const std::uint8_t> program) {
    initial_ = rules;
    for (Cursor in{program.data()}; in.at < program.data() + program.size() && left_ >= 0;) {
      if (!step(in)) return false;
    }
    return true;
  }

  FrameRules rules;

 private:
  void set(Register column, Place place, bool saved = true) {
    if (column == Register::return_address) rules.return_address = place;
    if (column != Register::rbp) return;
    rules.rbp = place;
    rules.rbp_saved = saved;
  }
  void store(Register column, std::int64_t factored) {
    set(column, {Register::frame_address, factored * common_.data_factor});
  }
  void restore(Register column) {
    set(column, column == Register::rbp ? initial_.rbp : initial_.return_address, initial_.rbp_saved);
  }
  void define_frame(Place place, bool indirect = false) {
    rules.frame = place;
    rules.frame_indirect = indirect;
  }

  // Signal frames and realigned stacks need only a register plus an offset, and perhaps a load from there.
  static Place expression(Cursor& in, bool& indirect) {
    const std::int64_t size = in.number();
    Cursor body = in;
    in.at += size;
    const unsigned first = body.byte();
    if (first != 0x76 && first != 0x77) return {};
    const Place place{static_cast<Register>(first - 0x70), body.number(true)};
    indirect = body.at + 1 == in.at && *body.at == 0x06;
    return body.at == in.at || indirect ? place : Place{};
  }

  bool step(Cursor& in) {
    const unsigned code = in.byte();
    if (code < 0x40) return extended_step(code, in);
    const unsigned operand = code & 0x3fU;
    if (code < 0x80) left_ -= operand * common_.code_factor;
    if (code >= 0x80 && code < 0xc0) store(static_cast<Register>(operand), in.number());
    if (code >= 0xc0) restore(static_cast<Register>(operand));
    return true;
  }

  bool extended_step(unsigned code, Cursor& in) {
    const bool has_column = (code >= 0x05 && code <= 0x09) || code == 0x0c || code == 0x0d ||
                            (code >= 0x10 && code <= 0x16 && code != 0x13);
    const Register column = has_column ? in.column() : Register::other;
    bool indirect = false;
    switch (code) {
      case 0x00: break;
      case 0x02: left_ -= in.byte() * common_.code_factor; break;
      case 0x03: left_ -= in.fixed<std::uint16_t>() * common_.code_factor; break;
      case 0x04: left_ -= in.fixed<std::uint32_t>() * common_.code_factor; break;
      case 0x05:
      case 0x11: store(column, in.number(code == 0x11)); break;
      case 0x06: restore(column); break;
      case 0x07: set(column, {}); break;
      case 0x08: set(column, {}, false); break;
      case 0x09:
      case 0x14:
      case 0x15: in.number(), set(column, {}); break;
      case 0x0a:
        if (depth_ == remembered_.size()) return false;
        remembered_[depth_++] = rules;
        break;
      case 0x0b:
        if (depth_ == 0) return false;
        rules = remembered_[--depth_];
        break;
      case 0x0c: define_frame({column, in.number()}); break;
      case 0x0d: define_frame({column, rules.frame.offset}); break;
      case 0x0e: rules.frame.offset = in.number(); break;
      case 0x0f: {
        const Place place = expression(in, indirect);
        define_frame(place, indirect);
      } break;
      case 0x10:
      case 0x16: {
        const Place place = expression(in, indirect);
        set(column, code == 0x10 && !indirect ? place : Place{});
      } break;
      case 0x12: define_frame({column, in.number(true) * common_.data_factor}); break;
      case 0x13: rules.frame.offset = in.number(true) * common_.data_factor; break;
      case 0x2e: in.number(); break;
      default: return false;
    }
    return true;
  }

  const Common& common_;
  std::int64_t left_;  // bytes of code until the instruction
  FrameRules initial_;
  std::array<FrameRules, 4> remembered_;
  std::size_t depth_ = 0;
};

}  // namespace

Described find_frame_rules(std::uintptr_t instruction, FrameRules& rules) {
  dl_find_object module;
  if (_dl_find_object(reinterpret_cast<void*>(instruction), &module) != 0 || module.dlfo_eh_frame == nullptr)
    return Described::no;
  // Every linker writes this form of index: sorted pairs of 32-bit offsets from its own start.
  const auto* const index = static_cast<const std::uint8_t*>(module.dlfo_eh_frame);
  if (std::memcmp(index, "\x01\x1b\x03\x3b", 4) != 0) return Described::unreadable;
  struct Entry {
    std::int32_t function;
    std::int32_t record;
  };
  const std::span entries(reinterpret_cast<const Entry*>(index + 12), Cursor{index + 8}.fixed<std::uint32_t>());
  const auto wanted = static_cast<std::int64_t>(instruction - reinterpret_cast<std::uintptr_t>(index));
  const auto after =
      std::ranges::upper_bound(entries, wanted, {}, [](const Entry& entry) { return std::int64_t{entry.function}; });
  if (after == entries.begin()) return Described::no;

  Cursor in{index + after[-1].record};
  const auto size = in.fixed<std::uint32_t>();
  if (size == 0xffffffff) return Described::unreadable;
  const std::uint8_t* const start = in.at;
  const Common common = read_common(start - in.fixed<std::uint32_t>());
  in.encoded(common.encoding);
  const std::int64_t offset = wanted - after[-1].function;
  if (static_cast<std::uint64_t>(offset) >= in.encoded(common.encoding)) return Described::no;
  const std::int64_t skipped = common.augmented ? in.number() : 0;

  Interpreter interpreter(common, offset);
  if (!interpreter.run(common.program) || !interpreter.run({in.at + skipped, start + size}))
    return Described::unreadable;
  rules = interpreter.rules;
  rules.signal = common.signal;
  return Described::yes;
}

}  // namespace jeheap::detail
