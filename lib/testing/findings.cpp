#include "testing/findings.hpp"

#include <thread>

#include "runtime/triggers.hpp"
#include "testing/false_alarms.hpp"
#include "testing/named_stacks.hpp"
#include "testing/patterns.hpp"
#include "testing/tracking/tracker.hpp"

namespace jeheap::detail {
namespace {

LeakHolder holder_from(const Holding& holding) {
  const RootArea& area = *holding.area;
  return {area.kind, area.module, area.module.empty() ? 0 : holding.place - area.origin, holding.is_doubtful};
}

class LiveObjects {
 public:
  explicit LiveObjects(const Scope& scope) : start_(scope.start()), end_(++current_epoch) {}

  [[nodiscard]] std::set<StackRef> stacks() const {
    std::set<StackRef> found;
    for_each([&](ObjectSlot /*slot*/, ObjectRecord record) { found.insert(StackRef{record.stack}); });
    return found;
  }

  /// Without a search, nothing is said of their holders.
  LeakFindings among(const std::set<StackRef>& stacks, const Search* search) {
    LeakFindings findings;
    is_thread_holding = false;
    for_each([&](ObjectSlot slot, ObjectRecord record) {
      const StackRef stack{record.stack};
      if (!stacks.contains(stack)) return;
      const Holding* const holding = search != nullptr ? search->holding_of(slot) : nullptr;
      if (holding == nullptr && record.lost) return add_lost(findings, slot, record, {});
      if (holding != nullptr && !search->streams().has(slot.start()) && is_kept_by_its_holder(stack, *holding)) return;
      LeakFinding& finding = findings[{stack, {}}];
      finding.all.add({1, slot.size()});
      if (holding == nullptr) return;
      is_thread_holding = is_thread_holding || holding->area->kind == RootKind::other_thread;
      constexpr std::size_t most_holders = 64;
      finding.has_more_holders = finding.holders.size() == most_holders;
      if (!finding.has_more_holders) finding.holders.insert(holder_from(*holding));
    });
    return findings;
  }

  bool is_thread_holding = false;

 private:
  template <typename Use>
  void for_each(Use use) const {
    object_table.for_each([this](const PageRecords& page) { return page.latest_birth >= start_; },
                          [&](ObjectSlot slot, ObjectRecord record) {
                            if (record.standing == Standing::ordinary && record.born >= start_ && record.born < end_)
                              use(slot, record);
                          });
  }

  static bool is_kept_by_its_holder(StackRef stack, const Holding& holding) {
    if (holding.area->module.empty() || holding.is_doubtful) return false;
    const StackKind kind = kind_of(stack);
    return (kind == StackKind::inside_c_library && holding.area->is_c_librarys) ||
           (kind == StackKind::string_stream &&
            is_frameworks_variable(holding.area->module, variable_name(holder_from(holding))));
  }

  Epoch start_;
  Epoch end_;
};

std::set<StackRef> stacks_that_count(std::set<StackRef> stacks) {
  judge_stacks(stacks);
  std::erase_if(stacks, [](StackRef stack) { return kind_of(stack) == StackKind::false_alarm; });
  return stacks;
}

LeakFindings findings_from(const std::map<StackRef, Tally>& sums) {
  LeakFindings findings;
  for (const auto& [stack, sum] : sums) findings[{stack, {}}].all = sum;
  return findings;
}

}  // namespace

LeakFindings find_live(const Scope& scope, const Suppressions& suppressions, const CallerState& caller) {
  using namespace std::chrono_literals;
  LiveObjects live(scope);
  for (Clock::duration pause = 1ms;; pause *= 2) {
    std::set<StackRef> stacks = stacks_that_count(live.stacks());
    drop_suppressed(stacks, suppressions);
    if (stacks.empty()) return {};
    // This is asked first, as the search could wake a thread, and one that is still at work could end after it.
    const bool was_thread_running = is_another_thread_running();
    LeakFindings findings;
    try {
      const Search search(caller, {});
      findings = live.among(stacks, &search);
    } catch (const Error&) {
      findings = live.among(stacks, nullptr);
    }
    if (findings.empty() || pause > 600ms || !(was_thread_running || live.is_thread_holding)) return findings;
    std::this_thread::sleep_for(pause);
  }
}

LeakFindings find_allocated(const Scope& scope) {
  std::map<StackRef, Tally> sums = scope.trace()->allocations();
  const std::set<StackRef> counted = stacks_that_count(stacks_in(findings_from(sums)));
  std::erase_if(sums, [&](const auto& entry) { return !counted.contains(entry.first); });
  return findings_from(sums);
}

LeakFindings find_peak(const Scope& scope, const Suppressions& suppressions) {
  std::set<StackRef> counted = stacks_in(find_allocated(scope));
  drop_suppressed(counted, suppressions);
  return findings_from(scope.trace()->at_peak([&](StackRef stack) { return counted.contains(stack); }));
}

std::set<StackRef> stacks_in(const LeakFindings& findings) {
  std::set<StackRef> stacks;
  for (const auto& [key, finding] : findings) stacks.insert(key.first);
  return stacks;
}

}  // namespace jeheap::detail
