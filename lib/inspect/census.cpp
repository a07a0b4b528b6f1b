#include "inspect/census.hpp"

#include <cmath>

#include "inspect/inspection.hpp"
#include "model/profile_builder.hpp"

namespace jeheap::detail {

Census::Census(const HeapScan& scan, const Ownership& ownership, const HolderNames& names)
    : scan_(scan), ownership_(ownership), names_(names) {
  for (const ObjectIndex::Run& run : scan.graph.objects.runs()) count_run(run);
}

Census::Kind Census::kind_of(ObjectId object) const {
  const ObjectTypes::TypeId type = scan_.object_types[object];
  return {names_.part_of_owner[ownership_.owner_of(object)], names_.types[type].empty() ? ObjectTypes::no_type : type,
          scan_.graph.objects.size_of(object)};
}

// Any one object keeps its whole slab in use, so the slab's free space is shared out among its objects.
void Census::count_run(const ObjectIndex::Run& run) {
  std::vector<std::pair<Kind, std::uint64_t>> stretches;
  std::uint64_t live = 0;
  for (ObjectId object = run.first; object < run.first + run.slots; ++object) {
    if (!scan_.graph.objects.is_live(object)) continue;
    if (const Kind kind = kind_of(object); stretches.empty() || stretches.back().first != kind)
      stretches.emplace_back(kind, 0);
    ++stretches.back().second, ++live;
  }
  for (const auto& [kind, count] : stretches) counts_[kind] += count;
  if (run.slots == 1) return;
  Slabs& slabs = slabs_[run.object_size];
  const std::uint64_t free = (run.slots - live) * run.object_size;
  slabs.used += live * run.object_size;
  slabs.free += free;
  for (const auto& [kind, count] : stretches)
    slabs.pinned[names_.parts[kind.part].holder] += static_cast<double>(free * count) / static_cast<double>(live);
}

void Census::describe_bulk(std::uint32_t part, ObjectGroup& group) const {
  std::map<Kind, std::uint64_t> rest(counts_.lower_bound({part, 0, 0}), counts_.lower_bound({part + 1, 0, 0}));
  const ObjectId start = names_.parts[part].largest_root;
  for (const ObjectId object :
       start == no_object ? std::vector<ObjectId>() : ownership_.path_to_bulk(start, group.bytes)) {
    group.path.push_back({scan_.graph.objects.size_of(object), scan_.graph.edges_of(object).size()});
    --rest[kind_of(object)];
  }
  // A type says far more than a size, so it is preferred even if it has only a part of the bytes.
  constexpr std::uint64_t preference_for_types = 8;
  const auto common = std::ranges::max_element(rest, {}, [](const auto& one) {
    return one.first.size * one.second * (one.first.type == ObjectTypes::no_type ? 1 : preference_for_types);
  });
  group.common_type = names_.types[common->first.type];
  group.common_size = common->first.size;
  for (const auto& [kind, count] : rest) {
    if (group.common_type.empty() ? kind.size == group.common_size : names_.types[kind.type] == group.common_type)
      group.common_objects += count;
  }
}

std::vector<Inspection::Type> Census::types() const {
  std::map<std::string_view, Count> by_name;
  for (const auto& [kind, count] : counts_) {
    if (kind.type != ObjectTypes::no_type) by_name[names_.types[kind.type]] += {count, count * kind.size};
  }
  std::vector<Inspection::Type> all;
  all.reserve(by_name.size());
  for (const auto& [name, count] : by_name) all.push_back({std::string(name), count.objects, count.bytes});
  std::ranges::stable_sort(all, std::greater(), &Inspection::Type::bytes);
  return all;
}

void Census::fill(Inspection& result, const std::vector<std::vector<SiteShare>>& sites) const {
  constexpr std::size_t most_parts = 5;
  constexpr std::uint64_t least_share_inverse = 10'000;
  std::vector<Holder> holders = names_.holders;
  std::vector<Count> parts(names_.parts.size());
  for (const auto& [kind, count] : counts_) parts[kind.part] += {count, count * kind.size};
  for (const Count& count : parts) result.objects += count.objects, result.bytes += count.bytes;
  for (const auto& [size, slabs] : slabs_) {
    for (const auto& [holder, bytes] : slabs.pinned)
      holders[holder].pinned += static_cast<std::uint64_t>(std::llround(bytes));
    const auto most = std::ranges::max_element(slabs.pinned, {}, [](const auto& one) { return one.second; });
    const bool is_held = most != slabs.pinned.end() && most->first != HolderNames::lost;
    result.size_classes.push_back({size, slabs.used, slabs.free, is_held ? holders[most->first].name : ""});
  }
  std::ranges::stable_sort(result.size_classes, std::greater(), &Inspection::SizeClass::free);
  for (std::uint32_t part = 0; part < parts.size(); ++part) {
    Holder& holder = holders[names_.parts[part].holder];
    holder.objects += parts[part].objects;
    holder.bytes += parts[part].bytes;
    if (parts[part].objects == 0 ||
        (parts[part].bytes < result.bytes / least_share_inverse && part >= Ownership::first_root))
      continue;
    ObjectGroup& group =
        holder.parts.emplace_back(ObjectGroup{names_.parts[part].name, parts[part].objects, parts[part].bytes});
    group.sites = sites[part];
    describe_bulk(part, group);
  }
  for (Holder& holder : holders) {
    std::ranges::stable_sort(holder.parts, std::greater(), &ObjectGroup::bytes);
    holder.parts.resize(std::min(holder.parts.size(), most_parts));
  }
  result.lost = std::move(holders[HolderNames::lost]);
  std::copy_if(holders.begin() + 1, holders.end(), std::back_inserter(result.holders),
               [](const Holder& one) { return one.objects != 0; });
  std::ranges::stable_sort(result.holders, std::greater(), &Holder::bytes);
  result.types = types();
}

ProfileData Census::profile() const {
  ProfileBuilder builder;
  const auto frame = [&](std::string_view name) {
    const std::array frames = {Frame{builder.function(name, name, {}), {}, 0}};
    // Two profiles' locations are taken for the same if their addresses are, so a name must decide its address.
    return builder.location({(std::hash<std::string_view>{}(name) >> 17U) + 1, {}, builder.chain(frames)});
  };
  for (const auto& [kind, count] : counts_) {
    const HolderNames::Part& part = names_.parts[kind.part];
    const std::string& holder = names_.holders[part.holder].name;
    std::vector<LocationId> stack;
    if (kind.type != ObjectTypes::no_type) stack.push_back(frame(names_.types[kind.type]));
    if (part.name != holder)
      stack.push_back(frame(part.holder == HolderNames::lost ? "(lost, " + part.name + ')' : part.name));
    stack.push_back(frame(holder));
    builder.add_usage(builder.sample(builder.stack(stack), builder.labels({{std::string(holder_key), holder}})),
                      Metric::inuse_space, {{static_cast<double>(count)}, {static_cast<double>(count * kind.size)}});
  }
  ProfileData& data = builder.data;
  data.metrics = {true, true, false, false};
  data.now.interval = 1;
  data.now.families = {{0, 1}};
  complete_columns(data);
  return std::move(data);
}

}  // namespace jeheap::detail
