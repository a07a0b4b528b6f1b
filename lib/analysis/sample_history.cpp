#include "analysis/sample_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace jeheap::detail {

void SampleHistory::add_empty(const ProfileData& data) {
  dumps.push_back({{}, {{}, data.now.families, data.now.divisor, data.now.interval}});
}

// A stack that the view drops gets no path.
Table<StackId, SampleHistory::Origin> SampleHistory::origins_of_stacks(View& view, const RowOf& row_of) {
  const ProfileData& data = view.data();
  // Many stacks pass through one site, so what is known of each is worked out once.
  Table<SiteId, StringId> names(view.sites().all().size());
  Table<SiteId, Origin> charged(view.sites().all().size());
  const auto charged_to = [&](SiteId id) {
    const Site& site = view.sites()[id];
    Origin& origin = charged[id];
    if (origin.row != RowId{}) return origin;
    origin.row = row_of(texts[names[id]], data.locations[site.location].module);
    if (const Frame* frame = site.frame; frame != nullptr && frame->file != StringId{}) {
      const std::string_view file = data.text(frame->file);
      origin.source = texts.intern(frame->line == 0 ? std::string(file) : fmt::format("{}:{}", file, frame->line));
    }
    return origin;
  };

  Table<StackId, Origin> found(data.stacks.size());
  std::vector<SiteId> sites;
  std::vector<PathFrame> path;
  for (const StackId stack : data.stacks.ids()) {
    if (!view.frames(stack, sites)) continue;
    path.clear();
    for (const SiteId site : sites) {
      if (names[site] == StringId{}) names[site] = texts.intern(view.name(view.row(site)));
      path.push_back({names[site], !path.empty() && view.sites()[site].standard && !view.query().keep_std});
    }
    if (sites.empty()) path.push_back({texts.intern(unknown_stack), 0});
    found[stack] = sites.empty() ? Origin{{}, {}, row_of(unknown_stack, {}), {}} : charged_to(sites[0]);
    found[stack].path = path_ids_.intern(paths, std::span<const PathFrame>(path));
  }
  return found;
}

LabelSetId SampleHistory::copy_labels(const ProfileData& data, LabelSetId set) {
  std::vector<LabelPair> pairs;
  for (const SampleLabel& label : data.label_sets[set])
    pairs.push_back({texts.intern(data.text(label.key)), texts.intern(data.text(label.value))});
  return label_set_ids_.intern(label_sets, std::span<const LabelPair>(pairs));
}

void SampleHistory::add(View& view, const RowOf& row_of) {
  const ProfileData& data = view.data();
  add_empty(data);
  choices.add(view);
  for (const Metric metric : all_metrics) lacking[index_of(metric)] |= !data.has(metric);

  const Table<StackId, Origin> by_stack = origins_of_stacks(view, row_of);
  Table<LabelSetId, LabelSetId> labels;
  for (const LabelSetId set : data.label_sets.ids()) labels.add(copy_labels(data, set));
  std::vector<std::pair<OriginId, SampleId>> kept;
  for (const SampleId id : data.samples.ids()) {
    Origin origin = by_stack[data.samples[id].stack];
    origin.labels = labels[data.samples[id].labels];
    if (origin.path != PathId{} && view.keeps(data.samples[id].labels))
      kept.emplace_back(origin_ids_.intern(origins, origin), id);
  }

  // Stacks that differ only in their addresses have one origin.
  std::ranges::sort(kept);
  for (std::size_t at = 0; at < kept.size();) {
    const OriginId origin = kept[at].first;
    Values sum = {};
    for (; at < kept.size() && kept[at].first == origin; ++at) {
      for (const Metric metric : all_metrics) {
        if (data.has(metric)) sum[index_of(metric)] += data.now[metric][kept[at].second];
      }
    }
    if (std::ranges::any_of(sum, [](const Measure& one) { return one.value != 0; }))
      dumps.back().entries.push_back({origin, value_ids_.intern(values_, std::bit_cast<ValueBits>(sum))});
  }
}

SampleHistory::Values SampleHistory::values(ValuesId id) const { return std::bit_cast<Values>(values_[id]); }

bool SampleHistory::has_label(LabelSetId set, const LabelChoice& label) const {
  return std::ranges::any_of(label_sets[set], [&](const LabelPair& pair) {
    return texts[pair.key] == label.key && texts[pair.value] == label.value;
  });
}

}  // namespace jeheap::detail
