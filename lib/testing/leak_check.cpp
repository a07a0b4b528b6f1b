#include <algorithm>
#include <atomic>
#include <cmath>
#include <jeheap/leak_check.hpp>
#include <jeheap/symbolize.hpp>
#include <optional>

#include "base/fail.hpp"
#include "runtime/dump_text.hpp"
#include "runtime/module_history.hpp"
#include "runtime/shared_state.hpp"
#include "runtime/unprofiled.hpp"
#include "testing/false_alarms.hpp"
#include "testing/patterns.hpp"
#include "testing/scope.hpp"

namespace jeheap::inline v1 {

using namespace detail;

namespace {

// Never destroyed, as a check may end in a static's destructor.
Symbolizer& symbolizer(bool symbols_only) {
  static auto* const light = new Symbolizer({.symbols_only = true});
  static auto* const full = new Symbolizer();
  return symbols_only ? *light : *full;
}

template <typename Drop>
void drop_stacks(std::vector<CountedStack>& all, const Profile& named, Drop drop) {
  const ProfileData& data = data_of(named);
  const Sites sites(data);
  std::vector<SiteId> frames;
  for (const SampleId sample : data.samples.ids()) {
    sites.expand(data.samples[sample].stack, frames);
    if (drop(data, sites, frames)) all[index_of(sample)].objects = 0;
  }
  std::erase_if(all, [](const CountedStack& one) { return one.objects == 0; });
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
  [[nodiscard]] Profile sift(std::vector<CountedStack> all) const {
    std::erase_if(all, [](const CountedStack& one) { return is_runtime_state(one.stack); });
    if (all.empty()) return profile_of_stacks({}, {});
    const Unprofiled own_work;
    ProcessDescription process = describe_own_process();
    const UnloadedModules unloaded(process, *shared_state().modules);
    for (CountedStack& one : all) unloaded.place(one.stack);
    drop_stacks(all, symbolizer(true).symbolize(profile_of_stacks(all, process)), is_framework_state);

    const Profile unnamed = profile_of_stacks(all, process);
    Suppressions::State& suppressions = *options.suppressions.state_;
    if (all.empty() || (suppressions.empty() && LeakReport(unnamed, options, {}).clean())) return unnamed;
    drop_stacks(all, symbolizer(false).symbolize(unnamed),
                [&](const ProfileData& data, const Sites& sites, std::span<const SiteId> frames) {
                  return is_framework_state(data, sites, frames) || suppressions.suppress(data, sites, frames);
                });
    return symbolizer(false).symbolize(profile_of_stacks(all, process));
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
  state_ = unprofiled([] { return std::make_unique<State>(); });
  state_->options = std::move(options);
  state_->unless_blind([&] { state_->scope.emplace(state_->options.count_freed); });
}

LeakCheck::~LeakCheck() = default;

LeakReport LeakCheck::finish() {
  const IgnoreLeaks ignore;
  if (!state_) fail(ErrorCode::invalid_argument, "this leak check has finished already. Make another.");
  const std::unique_ptr<State> state = std::move(state_);
  std::vector<CountedStack> all;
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
