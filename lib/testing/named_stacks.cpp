#include "testing/named_stacks.hpp"

#include <jeheap/symbolize.hpp>

#include "base/transformed.hpp"
#include "runtime/dump_text.hpp"
#include "runtime/module_history.hpp"

namespace jeheap::detail {
namespace {

// Never destroyed, as a check may end in a static's destructor.
Symbolizer& symbolizer_for(Naming naming) {
  static auto* const light = new Symbolizer({.symbols_only = true});
  static auto* const full = new Symbolizer();
  return naming == Naming::symbols ? *light : *full;
}

Profile name_stacks(std::span<const std::pair<StackRef, Tally>> stacks, Naming naming,
                    std::vector<CountedStack>& placed) {
  if (stacks.empty()) return profile_of_stacks({}, {});
  ProcessDescription process = describe_own_process();
  const UnloadedModules unloaded(process, *shared_state().modules);
  for (const auto& [stack, tally] : stacks)
    unloaded.place(placed.emplace_back(CountedStack{addresses_of(stack), tally.objects, tally.bytes}).stack);
  return symbolizer_for(naming).symbolize(profile_of_stacks(placed, process));
}

}  // namespace

NamedStacks::NamedStacks(std::span<const std::pair<StackRef, Tally>> stacks, Naming naming)
    : profile_(name_stacks(stacks, naming, stacks_)), sites_(data_of(profile_)) {}

NamedStacks::NamedStacks(const std::set<StackRef>& stacks, Naming naming)
    : NamedStacks(transformed(stacks, [](StackRef stack) { return std::pair(stack, Tally{1, 1}); }), naming) {}

std::vector<SiteId> NamedStacks::frames(std::size_t index) const {
  std::vector<SiteId> expanded;
  sites_.expand(data().samples[static_cast<SampleId>(index)].stack, expanded);
  return expanded;
}

std::string variable_name(const LeakHolder& holder) try {
  return symbolizer_for(Naming::symbols)
      .variable_at(holder.module, holder.address, holder.kind == RootKind::thread_local_variable);
} catch (const Error&) {
  return {};
}

}  // namespace jeheap::detail
