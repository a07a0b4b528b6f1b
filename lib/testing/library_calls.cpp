#include "testing/library_calls.hpp"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <map>

#include "base/text.hpp"
#include "testing/interposed/interposed.hpp"
#include "testing/search/roots.hpp"

namespace jeheap::detail {
namespace {

#ifdef __aarch64__

/// The slot of the global offset table through which the call before the address went, or 0. The call is a `bl` to a
/// stub, which has `adrp x16` and `ldr x17, [x16]`, perhaps after a landing pad.
Address table_slot_of_call(Address return_address) {
  const auto instruction_at = [](Address address) { return read_through_kernel<std::uint32_t>(address).value_or(0); };
  const auto as_signed = [](Address field, unsigned bits) {
    const Address sign = Address{1} << (bits - 1);
    return (field % (2 * sign) ^ sign) - sign;
  };
  constexpr std::uint32_t landing_pad = 0xd503245f;
  const std::uint32_t call = instruction_at(return_address - 4);
  Address stub = return_address - 4 + 4 * as_signed(call, 26);
  if (instruction_at(stub) == landing_pad) stub += 4;
  const std::uint32_t adrp = instruction_at(stub);
  const std::uint32_t ldr = instruction_at(stub + 4);
  if ((call & 0xfc000000) != 0x94000000 || (adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
    return 0;
  const Address pages = as_signed(adrp >> 5U, 19) << 2U | (adrp >> 29U & 3U);
  return (((stub >> 12U) + pages) << 12U) + sizeof(Address) * (ldr >> 10U & 0xfffU);
}

#else

/// Where the instruction at `address` leads, if it is these bytes and then a 32-bit distance; otherwise 0.
Address operand_of(Address address, std::string_view opcode) {
  const auto code = read_through_kernel<std::array<char, 12> >(address);
  if (!code || !std::string_view(code->data(), code->size()).starts_with(opcode)) return 0;
  std::int32_t distance = 0;
  std::memcpy(&distance, code->data() + opcode.size(), sizeof distance);
  return address + opcode.size() + sizeof distance + static_cast<Address>(distance);
}

/// The slot of the global offset table through which the x86-64 call before the address went, or 0.
Address table_slot_of_call(Address return_address) {
  constexpr std::string_view call = "\xe8";
  constexpr std::string_view call_through_slot = "\xff\x15";
  // A stub's jump may follow `endbr64`, and have the prefix `bnd`.
  constexpr std::array jumps_through_slot = {"\xff\x25", "\xf3\x0f\x1e\xfa\xff\x25", "\xf3\x0f\x1e\xfa\xf2\xff\x25"};
  if (const Address stub = operand_of(return_address - 5, call); stub != 0) {
    for (const char* const jump : jumps_through_slot) {
      if (const Address slot = operand_of(stub, jump); slot != 0) return slot;
    }
  }
  return operand_of(return_address - 6, call_through_slot);
}

#endif

std::string_view name_imported_at(Address slot) {
  Dl_info unused = {};
  link_map* module = nullptr;
  if (dladdr1(reinterpret_cast<void*>(slot), &unused, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0)
    return {};
  // The loader has made the addresses among these absolute.
  std::map<ElfW(Sxword), Address> dynamic;
  for (const ElfW(Dyn)* entry = module->l_ld; entry->d_tag != DT_NULL; ++entry)
    dynamic[entry->d_tag] = entry->d_un.d_ptr;
  if (dynamic[DT_SYMTAB] < module->l_addr) return {};
  for (const auto& [start, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
    for (const ElfW(Rela) & relocation :
         std::span(reinterpret_cast<const ElfW(Rela)*>(dynamic[start]), dynamic[size] / sizeof(ElfW(Rela)))) {
      if (module->l_addr + relocation.r_offset != slot) continue;
      const ElfW(Sym)& symbol = reinterpret_cast<const ElfW(Sym)*>(dynamic[DT_SYMTAB])[ELF64_R_SYM(relocation.r_info)];
      return reinterpret_cast<const char*>(dynamic[DT_STRTAB] + symbol.st_name);
    }
  }
  return {};
}

std::string_view without_underscores(std::string_view name) {
  return name.substr(std::min(name.find_first_not_of('_'), name.size()));
}

}  // namespace

std::optional<std::string_view> c_library_function_at(std::uint64_t address) {
  Dl_info where = {};
  if (dladdr(reinterpret_cast<void*>(address), &where) == 0 || !is_c_library_file(where.dli_fname)) return std::nullopt;
  return without_underscores(where.dli_sname != nullptr ? where.dli_sname : "");
}

std::string c_library_call_in(std::span<const std::uint64_t> stack) {
  const auto is_in_library = [](std::uint64_t address) { return c_library_function_at(address - 1).has_value(); };
  // Through its hooks, a stack begins with a few frames of jemalloc's.
  const auto innermost = stack.first(std::min<std::size_t>(stack.size(), allocator_is_interposed() ? 1 : 4));
  const auto first = std::ranges::find_if(innermost, is_in_library);
  const auto caller = std::find_if_not(first, stack.end(), is_in_library);
  if (first == innermost.end() || caller == stack.end()) return {};
  const Address slot = table_slot_of_call(*caller);
  if (!c_library_function_at(read_through_kernel<Address>(slot).value_or(0))) return {};
  std::string_view name = without_underscores(name_imported_at(slot));
  // The headers put these forms in place of the plain ones.
  for (const std::string_view ending : {"_chk", "64"}) name.remove_suffix(name.ends_with(ending) ? ending.size() : 0);
  return name.starts_with("libc_start") ? std::string() : std::string(name);
}

}  // namespace jeheap::detail
