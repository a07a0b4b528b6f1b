#pragma once

#include <span>
#include <vector>

#include "formats/dump_notes.hpp"
#include "formats/memory_map.hpp"

// Turns the addresses of one process into a profile, whether they come from a dump or from anywhere else.
namespace jeheap::detail {

/// Live objects from one stack, counted and not sampled.
struct CountedStack {
  std::vector<std::uint64_t> stack;  ///< Return addresses, innermost first.
  std::uint64_t objects = 0;
  std::uint64_t bytes = 0;
};

/// What a dump says after its stacks.
struct ProcessDescription {
  std::string maps;  ///< As in /proc.
  DumpNotes notes = {};
};

/// Completes a profile of one process whose locations are still bare addresses.
void place_in_process(ProfileData& data, MemoryMap& map, const DumpNotes& notes);

/// The result has one sample for each stack, in the same order.
Profile profile_of_stacks(std::span<const CountedStack> stacks, const ProcessDescription& process);

/// A symbolizer names only profiles, so this makes each address of an instruction a stack of its own.
Profile profile_of_instructions(std::span<const std::uint64_t> addresses, const ProcessDescription& process);

}  // namespace jeheap::detail
