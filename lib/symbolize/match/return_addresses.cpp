#include "symbolize/match/return_addresses.hpp"

namespace jeheap::detail {

Table<ModuleId, std::vector<ReturnAddress>> collect_return_addresses(const ProfileData& data, bool all) {
  Table<LocationId, std::uint8_t> has_caller(data.locations.size());
  Table<LocationId, std::uint8_t> calls_unmapped(data.locations.size());
  // With no memory map every address is in no file, and that says nothing.
  const bool has_unmapped =
      data.modules.size() > 1 && std::ranges::count(data.locations, ModuleId{}, &Location::module) != 0;
  for (const StackId stack : data.stacks.ids()) {
    const auto locations = data.stacks[stack];
    for (std::size_t i = 0; i + 1 < locations.size(); ++i) {
      has_caller[locations[i]] = 1;
      if (has_unmapped && data.locations[locations[i]].module == ModuleId{}) calls_unmapped[locations[i + 1]] = 1;
    }
    if (locations.size() == 1) has_caller[locations[0]] = 1;
  }
  Table<ModuleId, std::vector<ReturnAddress>> returns(data.modules.size());
  for (const LocationId id : data.locations.ids()) {
    const Location& location = data.locations[id];
    if (all || location.chain == ChainId{})
      returns[location.module].push_back({.location = id,
                                          .offset = location.offset,
                                          .calls_unmapped_code = calls_unmapped[id] != 0,
                                          .outermost = has_caller[id] == 0});
  }
  return returns;
}

void mark_interrupted(const ProfileData& data, const Table<LocationId, bool>& signal_returns,
                      Table<ModuleId, std::vector<ReturnAddress>>& returns) {
  Table<LocationId, bool> interrupted(data.locations.size());
  for (const StackId stack : data.stacks.ids()) {
    const auto locations = data.stacks[stack];
    for (std::size_t i = 1; i < locations.size(); ++i) {
      if (signal_returns[locations[i - 1]]) interrupted[locations[i]] = true;
    }
  }
  for (std::vector<ReturnAddress>& of_module : returns) {
    for (ReturnAddress& returned_to : of_module) returned_to.interrupted = interrupted[returned_to.location];
  }
}

}  // namespace jeheap::detail
