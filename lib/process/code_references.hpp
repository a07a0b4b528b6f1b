#pragma once

#include "process/target_module.hpp"

namespace jeheap::detail {

/// An address that an instruction uses.
struct CodeReference {
  enum class Use : std::uint8_t { loads_byte, calls, other };

  std::uint64_t instruction;
  std::uint64_t address;  ///< If it comes from the module's table of addresses, it is the one that is found there.
  Use use = Use::other;
};

/// What a stretch of x86-64 or aarch64 code loads, takes the address of, and calls, in its order. Some may be no
/// references at all, but those hardly ever lead into the module.
std::vector<CodeReference> references_in(const TargetModule& module, Range code);

}  // namespace jeheap::detail
