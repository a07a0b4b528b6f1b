#include "http/scraped_profile.hpp"

#include "analysis/filter.hpp"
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
  for (const SampleId id : from.samples.ids())
    add_sample(from, id, to, builder.sample(from.samples[id].stack, sets[from.samples[id].labels]));
  complete_columns(to);
  return to_profile(std::move(to));
}

}  // namespace jeheap::detail
