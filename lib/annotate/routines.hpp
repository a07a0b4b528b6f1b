#pragma once

#include <cstdint>
#include <jeheap/symbolize.hpp>
#include <string>
#include <vector>

#include "annotate/decoder.hpp"
#include "model/data.hpp"

namespace jeheap::detail {

struct Instruction : Decoded {
  std::vector<LocationId> returns = {};  ///< The profile's locations that this instruction returns to.
  // With `with_lines`: where it came from, and where that is in the routine itself once inlining is undone.
  std::string file = {};
  unsigned line = 0;
  std::string outer_file = {};
  unsigned outer_line = 0;
};

/// A function as the linker laid it out.
struct Routine {
  ModuleId module = {};
  std::vector<Instruction> instructions;
};

/// Decodes each function that holds any of the locations, from files that are checked as for naming. What cannot be
/// decoded is left out, with a warning.
std::vector<Routine> decode_routines(const ProfileData& data, const std::vector<LocationId>& locations,
                                     const SymbolizerOptions& options, bool with_lines, Warnings& warnings);

}  // namespace jeheap::detail
