// The format is that of DWARF 5, sections 6.4 and 7.24, with the changes in the Linux Standard Base's chapter on
// exception frames. Each function has an entry (an FDE), which points to a part that many share (a CIE).
#include "runtime/frame_rules.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "runtime/loaded_modules.hpp"

#ifdef JEHEAP_HAS_STACK_WALK

namespace jeheap::detail {
namespace {

/// The DW_CFA_ opcodes. They are named here, as the core library builds without libdw's headers.
enum class Opcode : std::uint8_t {
  nop = 0x00,
  advance_loc1 = 0x02,
  advance_loc2 = 0x03,
  advance_loc4 = 0x04,
  offset_extended = 0x05,
  restore_extended = 0x06,
  undefined = 0x07,
  same_value = 0x08,
  in_register = 0x09,
  remember_state = 0x0a,
  restore_state = 0x0b,
  def_cfa = 0x0c,
  def_cfa_register = 0x0d,
  def_cfa_offset = 0x0e,
  def_cfa_expression = 0x0f,
  expression = 0x10,
  offset_extended_sf = 0x11,
  def_cfa_sf = 0x12,
  def_cfa_offset_sf = 0x13,
  val_offset = 0x14,
  val_offset_sf = 0x15,
  val_expression = 0x16,
#ifdef __aarch64__
  negate_ra_state = 0x2d,
#endif
  gnu_args_size = 0x2e,
  // These three hold an operand in their low six bits.
  advance_loc = 0x40,
  offset = 0x80,
  restore = 0xc0,
};
constexpr unsigned operand_bits = 0x3f;

// The DW_OP_ operations that signal frames and realigned stacks use.
constexpr unsigned op_deref = 0x06;
constexpr unsigned op_breg0 = 0x70;

/// The DW_EH_PE_ encodings of a pointer, in the three bits that decide its size.
enum class PointerSize : std::uint8_t { leb128 = 1, data2 = 2, data4 = 3 };

Register to_register(std::int64_t number) {
  for (const Register known : {Register::frame_pointer, Register::stack_pointer, Register::return_address}) {
    if (number == static_cast<std::int64_t>(known)) return known;
  }
  return Register::other;
}

FramePlace place_at(Register base, std::int64_t offset) { return {base, static_cast<std::int32_t>(offset)}; }

/// Reads a loaded module's tables. It checks no bounds, since C++ exceptions trust the same bytes.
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

  /// LEB128 has seven bits in each byte, lowest first, and sets the top bit of every byte but the last.
  std::int64_t leb128(bool is_signed = false) {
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

  /// The number as stored, without the base that it may be relative to. Only sizes are used, and they have none.
  std::uint64_t pointer(std::uint8_t encoding) {
    switch (static_cast<PointerSize>(encoding & 7U)) {
      case PointerSize::leb128: return static_cast<std::uint64_t>(leb128());
      case PointerSize::data2: return fixed<std::uint16_t>();
      case PointerSize::data4: return fixed<std::uint32_t>();
      default: return fixed<std::uint64_t>();
    }
  }

  Register column() { return to_register(leb128()); }
};

/// An entry starts with the distance back to its shared part. This returns that part without its length field.
std::span<const std::uint8_t> shared_bytes(const FrameEntry& entry) {
  Cursor in{entry.bytes.data() - Cursor{entry.bytes.data()}.fixed<std::uint32_t>()};
  const auto size = in.fixed<std::uint32_t>();
  return {in.at, size};
}

struct SharedPart {
  std::int64_t code_factor = 1;
  std::int64_t data_factor = 1;
  std::uint8_t pointer_encoding = 0;
  bool augmented = false;  ///< Entries then have a block of data for exceptions, which starts with its size.
  bool signal = false;
  std::span<const std::uint8_t> program;
};

SharedPart read_shared_part(std::span<const std::uint8_t> bytes) {
  constexpr std::size_t id_and_version = 5;
  Cursor in{bytes.data() + id_and_version};
  const std::string_view augmentation = reinterpret_cast<const char*>(in.at);
  in.at += augmentation.size() + 1;
  SharedPart shared;
  shared.code_factor = in.leb128();
  shared.data_factor = in.leb128(true);
  in.byte();  // This is the return address's column, which is always the same.
  shared.augmented = augmentation.starts_with('z');
  if (shared.augmented) {
    const std::int64_t size = in.leb128();
    Cursor data = in;
    // Each letter announces a field. Those of L and P serve exceptions only, and are read to get past them.
    for (const char letter : augmentation) {
      if (letter == 'R') shared.pointer_encoding = data.byte();
      if (letter == 'L') data.byte();
      if (letter == 'P') data.pointer(data.byte());
      if (letter == 'S') shared.signal = true;
    }
    in.at += size;
  }
  shared.program = {in.at, bytes.data() + bytes.size()};
  return shared;
}

/// Runs call frame instructions until they have advanced past one place in the code.
class Interpreter {
 public:
  Interpreter(const SharedPart& shared, std::int64_t code_offset) : shared_(shared), code_left_(code_offset) {}

  /// Returns false at an instruction that it cannot follow.
  bool run(std::span<const std::uint8_t> program) {
    initial_ = rules;
    for (Cursor in{program.data()}; in.at < program.data() + program.size() && code_left_ >= 0;) {
      if (!step(in)) return false;
    }
    return true;
  }

  FrameRules rules;

 private:
  struct Expression {
    FramePlace place;
    bool indirect = false;
  };

  /// Understands a register plus an offset, perhaps with a load from there. Anything else gives no place.
  static Expression read_expression(Cursor& in) {
    const std::int64_t size = in.leb128();
    Cursor body = in;
    in.at += size;
    const Register base = to_register(std::int64_t{body.byte()} - op_breg0);
    if (base == Register::other) return {};
    const FramePlace place = place_at(base, body.leb128(true));
    const bool indirect = body.at + 1 == in.at && *body.at == op_deref;
    return body.at == in.at || indirect ? Expression{place, indirect} : Expression{};
  }

  void set(Register column, FramePlace place, bool saved = true) {
    if (column == Register::return_address) rules.return_address = place;
    if (column != Register::frame_pointer) return;
    rules.frame_pointer = place;
    rules.frame_pointer_saved = saved;
  }

  void set_in_frame(Register column, std::int64_t factored_offset) {
    set(column, place_at(Register::frame_address, factored_offset * shared_.data_factor));
  }

  void restore(Register column) {
    set(column, column == Register::frame_pointer ? initial_.frame_pointer : initial_.return_address,
        initial_.frame_pointer_saved);
  }

  void define_frame(Expression frame) {
    rules.frame = frame.place;
    rules.frame_indirect = frame.indirect;
  }

  void advance(std::int64_t factored_size) { code_left_ -= factored_size * shared_.code_factor; }

  bool step(Cursor& in) {
    const unsigned first = in.byte();
    const unsigned operand = first & operand_bits;
    const auto opcode = static_cast<Opcode>(first > operand_bits ? first - operand : first);
    switch (opcode) {
#ifdef __aarch64__
      case Opcode::negate_ra_state:  // The walk strips every return address, whether it is signed or not.
#endif
      case Opcode::nop: break;
      case Opcode::gnu_args_size: in.leb128(); break;
      case Opcode::advance_loc: advance(operand); break;
      case Opcode::advance_loc1: advance(in.byte()); break;
      case Opcode::advance_loc2: advance(in.fixed<std::uint16_t>()); break;
      case Opcode::advance_loc4: advance(in.fixed<std::uint32_t>()); break;
      case Opcode::offset: set_in_frame(to_register(operand), in.leb128()); break;
      case Opcode::restore: restore(to_register(operand)); break;
      case Opcode::def_cfa_offset: rules.frame = place_at(rules.frame.base, in.leb128()); break;
      case Opcode::def_cfa_offset_sf:
        rules.frame = place_at(rules.frame.base, in.leb128(true) * shared_.data_factor);
        break;
      case Opcode::def_cfa_expression: define_frame(read_expression(in)); break;
      case Opcode::remember_state:
        if (depth_ == remembered_.size()) return false;
        remembered_[depth_++] = rules;
        break;
      case Opcode::restore_state:
        if (depth_ == 0) return false;
        rules = remembered_[--depth_];
        break;
      default: return step_with_register(opcode, in.column(), in);
    }
    return true;
  }

  /// For the opcodes whose first operand is a register.
  bool step_with_register(Opcode opcode, Register column, Cursor& in) {
    switch (opcode) {
      case Opcode::offset_extended: set_in_frame(column, in.leb128()); break;
      case Opcode::offset_extended_sf: set_in_frame(column, in.leb128(true)); break;
      case Opcode::restore_extended: restore(column); break;
      case Opcode::same_value: set(column, {column}, false); break;
      case Opcode::def_cfa: define_frame({place_at(column, in.leb128())}); break;
      case Opcode::def_cfa_sf: define_frame({place_at(column, in.leb128(true) * shared_.data_factor)}); break;
      case Opcode::def_cfa_register: define_frame({{column, rules.frame.offset}}); break;
      case Opcode::expression:
      case Opcode::val_expression: {
        const auto [place, indirect] = read_expression(in);
        set(column, opcode == Opcode::expression && !indirect ? place : FramePlace{});
      } break;
      // The walk follows only values that are in memory, so these leave the register unknown.
      case Opcode::in_register:
      case Opcode::val_offset:
      case Opcode::val_offset_sf: in.leb128(); [[fallthrough]];
      case Opcode::undefined: set(column, {}); break;
      default: return false;
    }
    return true;
  }

  const SharedPart& shared_;
  std::int64_t code_left_;  ///< Bytes of code until the instruction that is asked about.
  FrameRules initial_;
  std::array<FrameRules, 4> remembered_;
  std::size_t depth_ = 0;
};

}  // namespace

Described find_frame_entry(std::uintptr_t instruction, FrameEntry& entry) {
  FoundModule module;
  if (find_module(reinterpret_cast<void*>(instruction), &module) != 0 || module.frame_index == nullptr)
    return Described::no;
  // Every linker writes .eh_frame_hdr in one form: version 1, a 32-bit pointer and a 32-bit count, and then sorted
  // pairs of 32-bit offsets from the section's start.
  constexpr std::string_view usual_form = "\x01\x1b\x03\x3b";
  const auto* const index = static_cast<const std::uint8_t*>(module.frame_index);
  if (std::memcmp(index, usual_form.data(), usual_form.size()) != 0) return Described::unreadable;
  struct Pair {
    std::int32_t function;
    std::int32_t entry;
  };
  Cursor header{index + usual_form.size() + sizeof(std::int32_t)};
  const auto count = header.fixed<std::uint32_t>();
  const std::span pairs(reinterpret_cast<const Pair*>(header.at), count);
  const auto wanted = static_cast<std::int64_t>(instruction - reinterpret_cast<std::uintptr_t>(index));

  std::uint32_t& at = entry.position;
  if (at + 1 >= count || pairs[at].function > wanted || pairs[at + 1].function <= wanted) {
    const auto after = std::ranges::upper_bound(pairs, wanted, {}, [](Pair one) { return std::int64_t{one.function}; });
    if (after == pairs.begin()) return Described::no;
    at = static_cast<std::uint32_t>(after - pairs.begin() - 1);
  }
  constexpr std::uint32_t has_64_bit_length = 0xffffffff;
  Cursor in{index + pairs[at].entry};
  const auto size = in.fixed<std::uint32_t>();
  entry = {{in.at, size}, wanted - pairs[at].function, at, module.entry};
  return size == has_64_bit_length ? Described::unreadable : Described::yes;
}

std::uint64_t hash_of(const FrameEntry& entry) {
  const auto hash = [](std::span<const std::uint8_t> bytes) {
    return std::hash<std::string_view>{}({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  };
  return (hash(entry.bytes) ^ hash(shared_bytes(entry))) + static_cast<std::uint64_t>(entry.code_offset);
}

Described read_frame_rules(const FrameEntry& entry, FrameRules& rules) {
  const SharedPart shared = read_shared_part(shared_bytes(entry));
  Cursor in{entry.bytes.data() + sizeof(std::uint32_t)};
  in.pointer(shared.pointer_encoding);  // This is the function's start, which the index gave already.
  const std::uint64_t function_size = in.pointer(shared.pointer_encoding);
  if (static_cast<std::uint64_t>(entry.code_offset) >= function_size) return Described::no;
  const std::int64_t exception_data = shared.augmented ? in.leb128() : 0;
  Interpreter interpreter(shared, entry.code_offset);
  if (!interpreter.run(shared.program) ||
      !interpreter.run({in.at + exception_data, entry.bytes.data() + entry.bytes.size()}))
    return Described::unreadable;
  rules = interpreter.rules;
  rules.signal = shared.signal;
  return Described::yes;
}

}  // namespace jeheap::detail

#endif
