#include "formats/stack_profile.hpp"

#include "model/modules.hpp"
#include "model/profile_builder.hpp"

namespace jeheap::detail {

void place_in_process(ProfileData& data, MemoryMap& map, const DumpNotes& notes) {
  map.resolve(data);
  if (!notes.averaged) tell_namesakes_apart(data.modules);
  infer_symbol_status(data);
  const bool allocated = data.now[Metric::alloc_space].size() > 0;
  data.metrics = {true, true, allocated, allocated};
  complete_columns(data);
  apply_notes(notes, data);
  data.layout = map.fingerprint();
  // Without address randomisation every run has the same layout, and only the pid tells them apart.
  const std::uint64_t family = map.randomized() ? data.layout : MixHash{}(data.layout ^ data.metadata.pid.value_or(0));
  data.now.families = {{family, 1}};
}

Profile profile_of_stacks(std::span<const CountedStack> stacks, const ProcessDescription& process) {
  ProfileBuilder builder;
  for (const CountedStack& one : stacks) {
    builder.add_usage(builder.data.samples.add({builder.stack_at(one.stack), {}}), Metric::inuse_space,
                      {{static_cast<double>(one.objects)}, {static_cast<double>(one.bytes)}});
  }
  builder.data.now.interval = 1;
  MemoryMap map(process.maps);
  place_in_process(builder.data, map, process.notes);
  return to_profile(std::move(builder.data));
}

Profile profile_of_instructions(std::span<const std::uint64_t> addresses, const ProcessDescription& process) {
  std::vector<CountedStack> stacks;
  // A profile holds return addresses, and steps back one byte to look each up.
  for (const std::uint64_t address : addresses) stacks.push_back({{address + 1}, 1, 1});
  return profile_of_stacks(stacks, process);
}

}  // namespace jeheap::detail
