#pragma once

#include "runtime/frame_rules.hpp"

namespace jeheap::detail {

struct InstructionRules {
  FrameRules rules;
  Described described = Described::no;
  /// The module can never be unloaded, so these are the rules at this address for as long as the process lives.
  bool permanent = false;
};

/// The rules at an instruction, from a cache that all threads share. It takes no lock and does not allocate.
///
/// Nothing tells a library that another was unloaded: the C library closes some without calling `dlclose`. So rules
/// from a module that could be unloaded are checked against its tables at each use, and dropped if those have changed.
InstructionRules rules_at(std::uintptr_t instruction);

}  // namespace jeheap::detail
