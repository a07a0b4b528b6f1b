#include "http/scraped_profile.hpp"

#include "analysis/row_ages.hpp"
#include "model/profile_builder.hpp"

namespace jeheap::detail {

Profile for_scraper(const Profile& profile, std::chrono::seconds duration, bool keeps_threads) {
  if (keeps_threads && duration.count() == 0) return profile;
  const ProfileData& from = data_of(profile);
  ProfileBuilder builder;
  ProfileData& to = builder.data = from;
  to.duration = duration;
  if (keeps_threads) return to_profile(std::move(to));

  to.samples = {};
  to.ages = {};
  to.label_sets = {};
  to.now.columns = to.base.columns = {};
  Table<LabelSetId, LabelSetId> sets;
  for (const LabelSetId set : from.label_sets.ids()) {
    LabelList labels = labels_of(from, set);
    std::erase_if(labels, [](const LabelText& label) { return is_thread_key(label.key); });
    sets.add(builder.labels(std::move(labels)));
  }
  for (const SampleId id : from.samples.ids()) {
    const SampleId sum = builder.sample(from.samples[id].stack, sets[from.samples[id].labels]);
    for (const Metric metric : all_metrics) {
      if (!from.has(metric)) continue;
      add_measure(to.now, metric, sum, from.now[metric][id]);
      if (from.is_diff()) add_measure(to.base, metric, sum, from.base[metric][id]);
    }
    if (from.ages.size() == 0) continue;
    to.ages.resize(to.samples.size());
    add_ages(from, id, to.ages[sum]);
  }
  complete_columns(to);
  return to_profile(std::move(to));
}

}  // namespace jeheap::detail
