#include "model/profile_builder.hpp"

#include <algorithm>
#include <vector>

namespace jeheap::detail {

StackId ProfileBuilder::stack_at(std::span<const std::uint64_t> addresses) {
  std::vector<LocationId> locations;
  locations.reserve(addresses.size());
  for (const std::uint64_t address : addresses) locations.push_back(location({address, {}, {}}));
  return stack(locations);
}

void ProfileBuilder::add_usage(SampleId sample, Metric space, const Usage& usage) {
  add_measure(data.now, space, sample, usage.bytes);
  add_measure(data.now, objects_of(space), sample, usage.objects);
}

ChainId ProfileBuilder::chain(const ProfileData& from, std::span<const Frame> frames) {
  std::vector<Frame> copies;
  copies.reserve(frames.size());
  for (const Frame& frame : frames) {
    const Function& names = from.functions[frame.function];
    copies.push_back({function(from.text(names.name), from.text(names.full_name), from.text(names.system_name)),
                      string(from.text(frame.file)), frame.line});
  }
  return chain(copies);
}

LabelSetId ProfileBuilder::labels(LabelList list) {
  std::ranges::stable_sort(list, {}, &LabelText::key);
  std::vector<SampleLabel> set;
  for (const LabelText& label : list)
    set.push_back({string(label.key), string(label.value), string(label.unit), label.is_number ? 1U : 0U});
  return label_sets_.intern(data.label_sets, std::span<const SampleLabel>(set));
}

LabelSetId ProfileBuilder::thread(std::uint64_t number, std::string_view name) {
  const std::string id = std::to_string(number);
  return labels(
      {{std::string(thread_key), name.empty() ? 't' + id : std::string(name)}, {std::string(thread_id_key), id}});
}

void complete_columns(ProfileData& data) {
  for (const Metric metric : all_metrics) {
    data.now[metric].resize(data.has(metric) ? data.samples.size() : 0);
    data.base[metric].resize(data.has(metric) && data.is_diff() ? data.samples.size() : 0);
  }
}

void infer_symbol_status(ProfileData& data) {
  for (const Location& location : data.locations) {
    SymbolStatus& status = data.modules[location.module].status;
    for (const Frame& frame : data.chains[location.chain]) {
      status = std::max(status, frame.line != 0 ? SymbolStatus::dwarf : SymbolStatus::symbols);
    }
  }
}

}  // namespace jeheap::detail
