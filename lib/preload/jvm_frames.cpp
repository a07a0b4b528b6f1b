#include "preload/jvm_frames.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "runtime/stack_memory.hpp"

namespace jeheap::detail {
namespace {

/// Where HotSpot keeps what we need. Each is a field's offset, unless it says otherwise.
struct HotSpotLayout {
  Address heaps;  ///< The address of the pointer to the list of code heaps.
  Address list_length, list_items;
  Address heap_memory, heap_segments, heap_segment_bits, space_low, space_high;
  Address block_size;  ///< Of the header before each piece of code.
  Address code_kind, code_method;
  Address method_constants, constants_pool, constants_name, pool_class;
  Address pool_size;  ///< Of the header before a constant pool's entries.
  Address class_name, symbol_length, symbol_text;
};
constinit HotSpotLayout hotspot = {};

template <typename Value = Address>
Value value_at(Address address) {
  return *reinterpret_cast<const Value*>(address);
}

/// Reads the two tables, whose own layout is given by exported numbers.
class DebuggerTables {
 public:
  /// The field's offset, or the address of a static one. Later versions rename some types, so any of them will do.
  Address field(std::initializer_list<std::string_view> types, std::string_view name) {
    for (Address entry = number("gHotSpotVMStructs"); complete; entry += field_stride_) {
      const auto* const type = value_at<const char*>(entry + field_type_);
      if (type == nullptr) break;
      if (std::ranges::count(types, type) == 0 || value_at<const char*>(entry + field_name_) != name) continue;
      const bool is_static = value_at<std::int32_t>(entry + number("gHotSpotVMStructEntryIsStaticOffset")) != 0;
      return value_at(entry +
                      number(is_static ? "gHotSpotVMStructEntryAddressOffset" : "gHotSpotVMStructEntryOffsetOffset"));
    }
    return complete = false;
  }

  Address size_of(std::string_view name) {
    const Address stride = number("gHotSpotVMTypeEntryArrayStride");
    const Address name_at = number("gHotSpotVMTypeEntryTypeNameOffset");
    for (Address entry = number("gHotSpotVMTypes"); complete; entry += stride) {
      const auto* const type = value_at<const char*>(entry + name_at);
      if (type == nullptr) break;
      if (type == name) return value_at(entry + number("gHotSpotVMTypeEntrySizeOffset"));
    }
    return complete = false;
  }

  bool complete = true;

 private:
  Address number(const char* symbol) {
    const auto* const found = static_cast<const Address*>(dlsym(RTLD_DEFAULT, symbol));
    return found != nullptr ? *found : complete = false;
  }

  Address field_stride_ = number("gHotSpotVMStructEntryArrayStride");
  Address field_type_ = number("gHotSpotVMStructEntryTypeNameOffset");
  Address field_name_ = number("gHotSpotVMStructEntryFieldNameOffset");
};

// The names, which any thread adds to without a lock. Only the pages in use are resident.
constexpr unsigned name_slot_bits = 15;
constinit std::array<std::atomic<std::uint64_t>, 1U << name_slot_bits> name_keys = {};
constinit std::array<char, 2U << 20U> name_lines = {};
constinit std::atomic<std::size_t> name_lines_used = 0;

/// The made-up return address for a key, or 0 if there is no room. `write_name` is called for a new one.
template <typename WriteName>
Address address_for(std::uint64_t key, WriteName write_name) {
  constexpr Address first_address = 0x00e0'0000'0000'0000;
  constexpr Address spacing = 16;
  constexpr std::size_t most_tries = 64;
  for (std::size_t tries = 0; tries < most_tries; ++tries) {
    const std::size_t slot = (hash_to_bits(key, name_slot_bits) + tries) % name_keys.size();
    const Address start = first_address + slot * spacing;
    std::uint64_t holder = 0;
    if (name_keys[slot].compare_exchange_strong(holder, key)) {
      std::array<char, 640> line;
      char* end = write_name(fmt::format_to(line.data(), "{:x} {:x} ", start, spacing));
      *end++ = '\n';
      const auto size = static_cast<std::size_t>(end - line.data());
      if (const std::size_t at = name_lines_used.fetch_add(size); at + size <= name_lines.size())
        std::copy_n(line.data(), size, name_lines.data() + at);
    } else if (holder != key) {
      continue;
    }
    return start + spacing / 2;
  }
  return 0;
}

/// The piece of generated code that holds an address, or 0. The code heaps are never unmapped.
Address code_holding(Address address) {
  const Address list = value_at(hotspot.heaps);
  for (int i = 0; list != 0 && i < value_at<int>(list + hotspot.list_length); ++i) {
    const Address heap = value_at(value_at(list + hotspot.list_items) + static_cast<Address>(i) * sizeof(Address));
    const Address low = value_at(heap + hotspot.heap_memory + hotspot.space_low);
    if (address < low || address >= value_at(heap + hotspot.heap_memory + hotspot.space_high)) continue;
    // Each segment's byte says how far to go back towards the start of its block.
    constexpr std::uint8_t unused_segment = 0xff;
    const auto* const steps = value_at<const std::uint8_t*>(heap + hotspot.heap_segments + hotspot.space_low);
    const auto bits = value_at<unsigned>(heap + hotspot.heap_segment_bits);
    Address segment = (address - low) >> bits;
    while (steps[segment] != 0 && steps[segment] != unused_segment && steps[segment] <= segment)
      segment -= steps[segment];
    return steps[segment] == 0 ? low + (segment << bits) + hotspot.block_size : 0;
  }
  return 0;
}

// A frame may have been guessed wrongly, so whatever it points to is read through the kernel.
Address follow(Address object, Address field) {
  return object == 0 ? 0 : read_through_kernel<Address>(object + field).value_or(0);
}

char* write_symbol(Address symbol, char* out) {
  constexpr std::size_t longest = 280;
  const std::size_t size =
      std::min<std::size_t>(longest, read_through_kernel<std::uint16_t>(symbol + hotspot.symbol_length).value_or(0));
  const iovec to = {out, size};
  const iovec from = {reinterpret_cast<void*>(symbol + hotspot.symbol_text), size};
  if (process_vm_readv(own_thread_id(), &to, 1, &from, 1, 0) != static_cast<ssize_t>(size)) return out;
  // A lambda's class ends in its address, which differs from run to run.
  const std::string_view text(out, size);
  char* const end = out + std::min({size, text.find("+0x"), text.find("/0x")});
  std::replace(out, end, '/', '.');
  std::replace_if(out, end, [](unsigned char c) { return c <= ' '; }, '_');
  return end;
}

Address address_for_method(Address method) {
  const Address constants = follow(method, hotspot.method_constants);
  const Address pool = follow(constants, hotspot.constants_pool);
  const auto index = static_cast<std::uint16_t>(follow(constants, hotspot.constants_name));
  const Address name = follow(pool, hotspot.pool_size + index * sizeof(Address));
  const Address class_name = follow(follow(pool, hotspot.pool_class), hotspot.class_name);
  if (name == 0 || class_name == 0) return 0;
  return address_for(MixHash{}(MixHash{}(MixHash{}(method) ^ name) ^ class_name) | 1U, [&](char* out) {
    // This is the form of the JVM's own perf maps, less the types.
    out = write_symbol(class_name, fmt::format_to(out, "? "));
    *out++ = '.';
    return fmt::format_to(write_symbol(name, out), "(...)");
  });
}

Address name_jvm_frame(Address address, Address frame_pointer) {
  // The interpreter keeps its method in the third word below the frame pointer.
  constexpr Address method_slot = 3 * sizeof(Address);
  const Address code = code_holding(address - 1);
  const Address kind_name = code == 0 ? 0 : value_at(code + hotspot.code_kind);
  const auto letters = read_through_kernel<std::array<char, 48>>(kind_name);
  if (!letters) return address;
  const std::string_view kind(letters->begin(), std::ranges::find_if(*letters, [](char c) { return c < ' '; }));
  const Address method = kind == "Interpreter"       ? follow(frame_pointer - method_slot, 0)
                         : kind.ends_with("nmethod") ? value_at(code + hotspot.code_method)
                                                     : 0;
  Address made_up = address_for_method(method);
  if (made_up == 0) made_up = address_for(kind_name, [&](char* out) { return std::ranges::copy(kind, out).out; });
  return made_up != 0 ? made_up : address;
}

}  // namespace

GeneratedFrameNamer find_jvm_frame_namer() {
  DebuggerTables tables;
  hotspot = {.heaps = tables.field({"CodeCache"}, "_heaps"),
             .list_length = tables.field({"GrowableArrayBase", "GenericGrowableArray"}, "_len"),
             .list_items = tables.field({"GrowableArray<int>"}, "_data"),
             .heap_memory = tables.field({"CodeHeap"}, "_memory"),
             .heap_segments = tables.field({"CodeHeap"}, "_segmap"),
             .heap_segment_bits = tables.field({"CodeHeap"}, "_log2_segment_size"),
             .space_low = tables.field({"VirtualSpace"}, "_low"),
             .space_high = tables.field({"VirtualSpace"}, "_high"),
             .block_size = tables.size_of("HeapBlock"),
             .code_kind = tables.field({"CodeBlob"}, "_name"),
             .code_method = tables.field({"nmethod", "CompiledMethod"}, "_method"),
             .method_constants = tables.field({"Method"}, "_constMethod"),
             .constants_pool = tables.field({"ConstMethod"}, "_constants"),
             .constants_name = tables.field({"ConstMethod"}, "_name_index"),
             .pool_class = tables.field({"ConstantPool"}, "_pool_holder"),
             .pool_size = tables.size_of("ConstantPool"),
             .class_name = tables.field({"Klass"}, "_name"),
             .symbol_length = tables.field({"Symbol"}, "_length"),
             .symbol_text = tables.field({"Symbol"}, "_body")};
  return tables.complete ? name_jvm_frame : nullptr;
}

std::string jvm_code_names() {
  std::string lines;
  // A line that another thread is still writing has NULs in it. No dump has its address yet.
  for (std::string_view rest(name_lines.data(), std::min(name_lines_used.load(), name_lines.size())); !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    line.remove_prefix(line.rfind('\0') + 1);
    if (!line.empty()) (lines += line) += '\n';
  }
  return lines;
}

}  // namespace jeheap::detail
