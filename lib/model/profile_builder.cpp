#include "model/profile_builder.hpp"
#include "base/transformed.hpp"
#include "model/label_marks.hpp"

#include <algorithm>
#include <vector>

namespace jeheap::detail {

StackId ProfileBuilder::stack_at(std::span<const std::uint64_t> addresses) {
  const auto locate = [this](std::uint64_t address) { return location({address, {}, {}}); };
  return stack(transformed(without_end_marks(addresses), locate));
}

LocationId ProfileBuilder::named_location(std::string_view name, std::string_view full_name, std::string_view file,
                                          std::uint32_t line) {
  // Formats that go by address need one for each location, and one that a process could have.
  const std::hash<std::string_view> hash;
  const std::uint64_t address = hash_to_bits(MixHash{}(hash(full_name) + line) + hash(file), 45) << 1U | 1U << 20U;
  return location({address, {}, chain(std::array{Frame{function(name, full_name, {}), string(file), line}})});
}

void ProfileBuilder::add_usage(SampleId sample, Metric space, const Usage& usage) {
  add_measure(data.now, space, sample, usage.bytes);
  add_measure(data.now, objects_of(space), sample, usage.objects);
}

ChainId ProfileBuilder::chain(const ProfileData& from, std::span<const Frame> frames) {
  return chain(transformed(frames, [&](const Frame& frame) {
    const Function& names = from.functions[frame.function];
    return Frame{function(from.text(names.name), from.text(names.full_name), from.text(names.system_name)),
                 string(from.text(frame.file)), frame.line};
  }));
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

void describe_named_stacks(ProfileData& data, const Metadata& metadata, double interval) {
  data.metadata = metadata;
  data.metrics[index_of(Metric::inuse_space)] = true;
  data.layout =
      std::hash<std::string>{}(metadata.pid ? metadata.host + std::to_string(*metadata.pid) : metadata.source);
  data.now.families = {{data.layout, 1}};
  data.now.interval = interval;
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
