#include <algorithm>
#include <atomic>
#include <cmath>
#include <jeheap/leak_check.hpp>
#include <jeheap/symbolize.hpp>
#include <optional>

#include "base/fail.hpp"
#include "model/profile_builder.hpp"
#include "testing/false_alarms.hpp"
#include "testing/patterns.hpp"
#include "testing/scope.hpp"

namespace jeheap::inline v1 {

using namespace detail;

namespace {

// In the layout that says "these counts are not samples", with the modules of a dump taken now.
Profile profile_of(const std::vector<Allocations>& all, std::string_view address_space) {
  if (all.empty()) {
    ProfileData nothing;
    nothing.metrics = {true, true, false, false};
    nothing.now.families = {{0, 1}};
    nothing.now.interval = 1;
    return to_profile(std::move(nothing));
  }
  std::string records;
  Allocations total;
  for (const Allocations& one : all) {
    records += fmt::format("{}: {} [0: 0] @", one.objects, one.bytes);
    for (const std::uint64_t address : one.stack) records += fmt::format(" {:#x}", address);
    records += '\n';
    total.objects += one.objects;
    total.bytes += one.bytes;
  }
  ProfileData data = data_of(parse(fmt::format("heap profile: {}: {} [0: 0] @ heapprofile\n{}{}", total.objects,
                                               total.bytes, records, address_space),
                                   "leak check"));
  data.metadata.memory.reset();
  return to_profile(std::move(data));
}

std::string current_address_space() {
  const std::string dump = dump_to_string();
  return dump.substr(dump.rfind("\nMAPPED_LIBRARIES:\n"));
}

// Never destroyed, as a check may end in a static's destructor.
Symbolizer& symbolizer(bool symbols_only) {
  static auto* const light = new Symbolizer({.symbols_only = true});
  static auto* const full = new Symbolizer();
  return symbols_only ? *light : *full;
}

template <typename Drop>
void drop_stacks(std::vector<Allocations>& all, const Profile& named, Drop drop) {
  const ProfileData& data = data_of(named);
  const Sites sites(data);
  std::vector<SiteId> frames;
  for (const SampleId sample : data.samples.ids()) {
    sites.expand(data.samples[sample].stack, frames);
    if (drop(data, sites, frames)) all[index_of(sample)].objects = 0;
  }
  std::erase_if(all, [](const Allocations& one) { return one.objects == 0; });
}

std::size_t whole(const Estimate& estimate) { return static_cast<std::size_t>(std::llround(estimate.value)); }

}  // namespace

struct LeakCheck::State {
  LeakCheckOptions options;
  std::optional<Scope> scope;
  std::string blind;

  template <typename Action>
  void unless_blind(Action action) {
    try {
      action();
    } catch (const Error& error) {
      if (!options.skip_if_blind) throw;
      blind = error.what();
    }
  }

  // Each step is dearer than the last, and is taken only for what the last has left.
  [[nodiscard]] Profile sift(std::vector<Allocations> all) const {
    std::erase_if(all, [](const Allocations& one) { return is_runtime_state(one.stack); });
    if (all.empty()) return profile_of(all, {});
    const std::string space = current_address_space();
    drop_stacks(all, symbolizer(true).symbolize(profile_of(all, space)), is_framework_state);

    const Profile unnamed = profile_of(all, space);
    Suppressions::State& suppressions = *options.suppressions.state_;
    if (all.empty() || (suppressions.empty() && LeakReport(unnamed, options, {}).clean())) return unnamed;
    drop_stacks(all, symbolizer(false).symbolize(unnamed),
                [&](const ProfileData& data, const Sites& sites, std::span<const SiteId> frames) {
                  return is_framework_state(data, sites, frames) || suppressions.suppress(data, sites, frames);
                });
    return symbolizer(false).symbolize(profile_of(all, space));
  }
};

LeakReport::LeakReport(const Profile& profile, const LeakCheckOptions& options, std::string skipped)
    : profile_(profile),
      objects_(whole(profile.total(Metric::inuse_objects))),
      bytes_(whole(profile.total())),
      clean_(objects_ <= options.budget.objects && bytes_ <= options.budget.bytes),
      budget_(options.budget),
      count_freed_(options.count_freed),
      skipped_(std::move(skipped)) {}

LeakCheck::LeakCheck() : LeakCheck(LeakCheckOptions{}) {}

LeakCheck::LeakCheck(LeakCheckOptions options) {
  const IgnoreLeaks ignore;
  state_ = std::make_unique<State>();
  state_->options = std::move(options);
  state_->unless_blind([&] { state_->scope.emplace(state_->options.count_freed); });
}

LeakCheck::~LeakCheck() = default;

LeakReport LeakCheck::finish() {
  const IgnoreLeaks ignore;
  if (!state_) fail(ErrorCode::invalid_argument, "this leak check has finished already. Make another.");
  const std::unique_ptr<State> state = std::move(state_);
  std::vector<Allocations> all;
  state->unless_blind([&] {
    if (state->scope) all = state->scope->collect();
  });
  return {state->sift(std::move(all)), state->options, state->blind};
}

// The fences keep link-time optimisation from moving an allocation across the count, or dropping both changes.
IgnoreLeaks::IgnoreLeaks() {
  ++thread_marks().muted;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

IgnoreLeaks::~IgnoreLeaks() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  --thread_marks().muted;
}

}  // namespace jeheap::inline v1
