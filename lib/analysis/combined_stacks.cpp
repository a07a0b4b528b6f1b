#include "analysis/combined_stacks.hpp"

#include <algorithm>
#include <vector>

namespace jeheap::detail {

ModuleId CombinedStacks::add_module(const Module& module) {
  const std::string key = module.build_id.empty() ? build_key(module) + ' ' + module.path : module.build_id;
  // One build is one module wherever it is installed, unless a process had it twice.
  const auto [first, last] = modules_.equal_range(key);
  const auto entry = std::find_if(first, last, [&](const auto& one) {
    const Module& known = data().modules[one.second];
    return (known.distinct_name.empty() && module.distinct_name.empty()) || are_counterparts(known, module);
  });
  if (entry == last) return modules_.emplace(key, data().modules.add(module))->second;
  Module& known = data().modules[entry->second];
  if (module.distinct_name.size() > known.distinct_name.size()) known.distinct_name = module.distinct_name;
  known.path = std::min(known.path, module.path);
  known.main = known.main || module.main;
  known.allocator = known.allocator || module.allocator;
  known.deleted = known.deleted || module.deleted;
  if (known.inode != module.inode) known.inode = 0;
  const std::uint64_t end = std::max(known.code_offset + known.code_size, module.code_offset + module.code_size);
  known.code_offset = std::min(known.code_offset, module.code_offset);
  known.code_size = end - known.code_offset;
  if (module.status > known.status || (module.status == known.status && !known.problem)) {
    known.status = module.status;
    known.problem = module.problem;
  }
  return entry->second;
}

Table<SampleId, SampleId> CombinedStacks::add(const ProfileData& from, const Table<ModuleId, Module>& modules,
                                              std::span<const std::string> dump_keys) {
  Table<ModuleId, ModuleId> module_ids(modules.size());
  Table<ChainId, ChainId> chains(from.chains.size());
  Table<LocationId, LocationId> locations;
  for (const Location& location : from.locations) {
    ModuleId& module = module_ids[location.module];
    if (module == ModuleId{} && location.module != ModuleId{}) module = add_module(modules[location.module]);
    ChainId& chain = chains[location.chain];
    if (chain == ChainId{} && location.chain != ChainId{}) chain = builder_.chain(from, from.chains[location.chain]);
    locations.add(builder_.location({location.offset, module, chain}));
  }

  Table<StackId, StackId> stacks;
  constexpr std::size_t batch_size = 32;
  for (std::vector<std::vector<LocationId>> batch; stacks.size() < from.stacks.size();) {
    batch.resize(std::min(batch_size, from.stacks.size() - stacks.size()));
    for (std::size_t next = stacks.size(); std::vector<LocationId> & frames : batch) {
      const std::span<const LocationId> theirs = from.stacks[static_cast<StackId>(next++)];
      frames.assign(theirs.begin(), theirs.end());
      for (LocationId& frame : frames) frame = locations[frame];
    }
    builder_.stacks(batch, stacks);
  }

  Table<LabelSetId, LabelSetId> labels;
  for (const LabelSetId set : from.label_sets.ids()) labels.add(builder_.labels(labels_to_keep(from, set, dump_keys)));
  Table<SampleId, SampleId> samples;
  for (const Sample& sample : from.samples) samples.add(builder_.sample(stacks[sample.stack], labels[sample.labels]));
  for (const LabelText& label : dump_labels(from)) data().dump_keys[label.key] |= is_kept(label.key, dump_keys);
  for (const auto& [key, kept] : from.dump_keys)
    data().dump_keys[key] |= kept && ((key != process_key && key != instance_key) || is_kept(key, dump_keys));
  data().warnings.add_all(from.warnings.details());
  return samples;
}

void add_side(const Side& from, const Table<SampleId, SampleId>& samples, const std::array<double, 4>& factors,
              double inflation, Side& to) {
  for (const Metric metric : all_metrics) {
    for (const SampleId sample : from[metric].ids())
      add_measure(to, metric, samples[sample], from[metric][sample].scaled(factors[index_of(metric)], inflation));
  }
  add_inputs(from, to);
}

void add_inputs(const Side& from, Side& to) {
  if (from.families.empty()) return;
  const bool lacks_rate = from.interval <= 0 || (!to.families.empty() && to.interval <= 0);
  to.interval = lacks_rate ? 0 : std::max(to.interval, from.interval);
  for (const auto& [family, dumps] : from.families) to.families[family] += dumps;
}

void finish_combining(ProfileData& data) {
  complete_columns(data);
  Table<ModuleId, NumberMap<ChainId>> named(data.modules.size());
  for (const Location& location : data.locations) {
    if (location.chain != ChainId{} && location.module != ModuleId{})
      named[location.module].emplace(location.offset, location.chain);
  }
  for (Location& location : data.locations) {
    const auto found = named[location.module].find(location.offset);
    if (location.chain == ChainId{} && found != named[location.module].end()) location.chain = found->second;
  }
}

}  // namespace jeheap::detail
