#include "analysis/label_choices.hpp"

#include <algorithm>

#include "analysis/call_graph.hpp"

namespace jeheap::detail {

Query narrowed_to(Query query, const LabelChoice& label) {
  // Several values of one key would stand for any of them.
  query.labels.erase(label.key);
  query.labels.emplace(label.key, label.value);
  return query;
}

void LabelChoices::add(const View& view) {
  const ProfileData& data = view.data();
  const Metric metric = view.query().metric;
  Table<LabelSetId, Tally> by_set(data.label_sets.size());
  for (const SampleId id : data.samples.ids()) {
    const LabelSetId set = data.samples[id].labels;
    const auto has_value = [&](Metric any) { return data.has(any) && !data.amount(id, any).is_zero(); };
    if (!view.keeps(set) || std::ranges::none_of(all_metrics, has_value)) continue;
    ++samples_;
    ++by_set[set].samples;
    if (data.has(metric)) by_set[set].weight += weight_of(data.amount(id, metric));
  }
  for (const LabelSetId set : by_set.ids()) {
    if (by_set[set].samples == 0) continue;
    for (const LabelText& label : labels_of(data, set)) {
      // These two only make the thread and the process precise.
      if (label.key == thread_id_key || label.key == instance_key) continue;
      Tally& tally = tallies_[label.key][label.value];
      tally.samples += by_set[set].samples;
      tally.weight += by_set[set].weight;
    }
  }
}

std::vector<LabelChoices::Key> LabelChoices::keys() const {
  std::vector<Key> keys;
  for (const auto& [name, values] : tallies_) {
    if (values.size() == 1 && values.begin()->second.samples >= samples_) continue;
    std::vector<std::pair<double, std::string_view>> ranked;
    for (const auto& [value, tally] : values) ranked.emplace_back(-tally.weight, value);
    std::ranges::sort(ranked);
    Key& key = *keys.insert(name == thread_key ? keys.begin() : keys.end(), {name, {}});
    for (const auto& [weight, value] : ranked) key.values.emplace_back(value);
  }
  return keys;
}

}  // namespace jeheap::detail
