#include <jeheap/query.hpp>

#include "analysis/analysis.hpp"
#include "analysis/combined_stacks.hpp"
#include "analysis/filter.hpp"
#include "analysis/row_ages.hpp"
#include "analysis/view.hpp"

namespace jeheap::detail {

namespace {

// Turns a stack's remaining sites back into locations, each with the inline frames that are left to it.
class Restacker {
 public:
  Restacker(const View& view, ProfileBuilder& builder) : view_(view), builder_(builder) {}

  StackId stack(const std::vector<SiteId>& sites) {
    locations_.clear();
    for (std::size_t from = 0, to = 0; from < sites.size(); from = to) {
      const LocationId location = view_.sites()[sites[from]].location;
      for (++to; to < sites.size() && view_.sites()[sites[to]].location == location && sites[to] > sites[to - 1];) ++to;
      const RunId run = run_ids_.intern(runs_, std::span(sites).subspan(from, to - from));
      if (index_of(run) == run_locations_.size()) run_locations_.add(copy(location, runs_[run]));
      locations_.push_back(run_locations_[run]);
    }
    return builder_.stack(locations_);
  }

 private:
  enum class RunId : std::uint32_t {};

  LocationId copy(LocationId id, std::span<const SiteId> sites) {
    std::vector<Frame> frames;
    for (const SiteId site : sites) {
      if (const Frame* frame = view_.sites()[site].frame) frames.push_back(*frame);
    }
    const Location& location = view_.data().locations[id];
    return builder_.location({location.offset, location.module, builder_.chain(view_.data(), frames)});
  }

  const View& view_;
  ProfileBuilder& builder_;
  Sequences<RunId, SiteId> runs_;
  Interner<RunId> run_ids_;
  Table<RunId, LocationId> run_locations_{1};
  std::vector<LocationId> locations_;
};

}  // namespace

void add_sample(const ProfileData& from, SampleId sample, ProfileData& to, SampleId sum) {
  for (const Metric metric : all_metrics) {
    if (!from.has(metric)) continue;
    add_measure(to.now, metric, sum, from.now[metric][sample]);
    if (from.is_diff()) add_measure(to.base, metric, sum, from.base[metric][sample]);
  }
  if (from.ages.size() == 0) return;
  to.ages.resize(to.samples.size());
  add_ages(from, sample, to.ages[sum]);
}

Profile filter_profile(const Profile& profile, const Query& query) {
  const ProfileData& from = data_of(profile);
  const View view(from, query);
  ProfileBuilder builder;
  ProfileData& to = builder.data;
  to.modules = from.modules;
  to.metrics = from.metrics;
  to.layout = from.layout;
  to.metadata = from.metadata;
  to.dump_keys = from.dump_keys;
  to.facts = from.facts;
  to.view = from.view;
  const bool partial = query.focus || query.ignore || filters_by_label(query);
  // The allocator's counts describe the whole heap.
  if (partial) to.metadata.memory.reset();
  for (const Warning& warning : from.warnings.details()) {
    const bool has_counts = has_code(warning, "profiler_reset_counted");
    to.warnings.add(partial && has_counts ? make_warning("profiler_reset") : warning, Warnings::no_limit);
  }
  // What is dropped here can no longer show that the rest is only a share of a mean.
  if (!query.labels.empty()) to.warnings.add_all(view.labels().warnings);

  Table<LabelSetId, LabelSetId> labels;
  for (const LabelSetId set : from.label_sets.ids()) labels.add(builder.labels(labels_of(from, set)));
  Restacker restacker(view, builder);
  std::vector<SiteId> sites;
  for (const SampleId id : from.samples.ids()) {
    const Sample& sample = from.samples[id];
    if (!view.keeps(sample.labels) || !view.frames(sample.stack, sites)) continue;
    add_sample(from, id, to, builder.sample(restacker.stack(sites), labels[sample.labels]));
  }
  for (const auto side : {&ProfileData::now, &ProfileData::base}) {
    add_inputs(from.*side, to.*side);
    (to.*side).divisor = (from.*side).divisor;
  }
  complete_columns(to);
  return to_profile(std::move(to));
}

}  // namespace jeheap::detail
