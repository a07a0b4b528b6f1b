#pragma once

#include <bitset>

#include "base/intern.hpp"
#include "process/target_module.hpp"

namespace jeheap::detail {

/// Tells C++ objects by their pointers to vtables. The target and the modules must outlive it.
class ObjectTypes {
 public:
  using TypeId = std::uint16_t;
  static constexpr TypeId no_type = 0;

  struct Vtable {
    std::uint64_t address = 0;
    std::string mangled_type;  ///< Empty if it was built without RTTI, or is only a table of functions.
  };

  ObjectTypes(const Target& target, const TargetModules& modules);

  /// A few words may come before the object proper, as in a list's node.
  TypeId type_of(std::string_view object);

  /// By id.
  [[nodiscard]] const std::vector<Vtable>& vtables() const { return vtables_; }

 private:
  static constexpr unsigned region_bits = 18;

  TypeId examine(std::uint64_t address);

  const Target& target_;
  const TargetModules& modules_;
  std::bitset<1U << 18U> may_have_module_;  ///< By the low bits of the numbers of regions.
  NumberMap<TypeId> known_;
  std::vector<Vtable> vtables_ = {{}};
};

/// The type in a demangled `vtable for` or `typeinfo name for`; for the block of `make_shared`, the type that is in it.
/// It is empty if the name is neither.
std::string type_named_by(std::string_view demangled);

}  // namespace jeheap::detail
