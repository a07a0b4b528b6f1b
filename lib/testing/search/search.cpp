#include "testing/search/search.hpp"

#include <deque>
#include <set>
#include <thread>

#include "base/fail.hpp"
#include "base/threads.hpp"
#include "runtime/process_record.hpp"
#include "runtime/triggers.hpp"
#include "testing/interposed/interposed.hpp"
#include "testing/search/stopped_thread.hpp"
#include "testing/tracking/stale_pages.hpp"
#include "testing/tracking/tracker.hpp"

namespace jeheap::detail {
namespace {

struct LostObject {
  Address inverted;  ///< As it stands, the address would hold the object.
  ObjectRecord record;
};

// Never destroyed, as a check may end in a static's destructor.
std::deque<LostObject>& lost_objects() {
  static auto* const list = new std::deque<LostObject>();
  return *list;
}

/// The inverted addresses of the lost objects that a tagged pointer may hold.
std::set<Address>& lost_behind_tags() {
  static auto* const addresses = new std::set<Address>();
  return *addresses;
}

/// Decides which searches are complete. It counts work and not time, so that a busy machine changes no verdict.
class SearchAllowance {
 public:
  bool allows_complete() {
    saved_ += earned_by_each;
    return is_heap_small() || saved_ >= last_cost_;
  }
  [[nodiscard]] bool is_heap_small() const { return last_cost_ <= always_allowed; }
  /// If some object is held only where a wide pass looks, every complete search will need one.
  void spend(std::uint64_t work, bool needs_wide) { saved_ = 0, last_cost_ = work + (needs_wide ? cost_of_wide : 0); }

 private:
  // These come to about 2 ms, 0.2 ms and 4 ms.
  static constexpr std::uint64_t always_allowed = 50'000;
  static constexpr std::uint64_t earned_by_each = 5'000;
  static constexpr std::uint64_t cost_of_wide = 100'000;

  std::uint64_t saved_ = 0;
  std::uint64_t last_cost_ = 0;
};

constinit SearchAllowance allowance;
constinit Epoch last_search = 0;

[[noreturn]] void fail_to_tell(std::string_view cause) {
  fail(ErrorCode::blind, "the leak check cannot tell lost memory from held: {}", cause);
}

}  // namespace

Search::Search(const CallerState& caller, SearchOptions options)
    : caller_(caller), goal_{++current_epoch, last_search, false, options.shuns, false} {
  if (!tracked_from_the_start())
    fail_to_tell("it missed the first allocations. Link jeheap-testing into the program itself, and without -pg.");
  if (static_cast<Address>(getpagesize()) != page_size) fail_to_tell("that needs a kernel whose pages have 4 KiB.");
  goal_.is_partial = options.may_be_partial && !allowance.allows_complete();
  // Where each search is complete, there is no call to keep the shallow objects few.
  if (!options.may_be_partial || allowance.is_heap_small()) goal_.shallow_work = ~std::uint64_t{0};
  mark_narrowly();
  const std::uint64_t work = marking_->work();
  if (goal_.shuns && !goal_.is_partial) stale_pages.forget_before(goal_.now);
  const std::size_t suspects = count_suspects();
  newly_doubted_ = marking_->newly_doubted();
  if (suspects != 0) {
    goal_.is_partial = false;
    goal_.shuns = false;
    goal_.is_wide = true;
    const bool is_alone = ProcFolder::threads_of(getpid()).size() == 1;
    start_pass();
    for (ThreadView& thread : wider_->threads) thread.waiting = waiting_place_of(thread.id);
    mark_widely(*wider_, is_alone);
    if (!is_alone && count_suspects() != 0) mark_with_threads_stopped();
  }
  if (!goal_.is_partial) allowance.spend(work, suspects != 0 && count_suspects() < suspects);
  last_search = goal_.now;
  goal_.shuns = options.shuns;
  sweep();
}

void Search::start_pass() try {
  // The last pass's lists go first, or they would be among the mappings.
  marking_.reset();
  wider_ = std::make_unique<WiderRoots>();
  marking_ = std::make_unique<Marking>(goal_, streams_);
} catch (const Error& error) {
  fail_to_tell(error.what());
}

// The C library's come last, since a stale pointer there must not pass an object off as one of its caches.
void Search::mark_from_variables() {
  for (const bool of_c_library : {false, true}) {
    for (const RootArea& area : variables_) {
      if (area.is_c_librarys == of_c_library) marking_->add_roots(area);
    }
    marking_->spread();
  }
  marking_->add_ignored_objects();
  marking_->spread();
  marking_->leave_the_shallows();
  marking_->add_roots(own_stack_, caller_.registers);
}

void Search::mark_narrowly() {
  const Range stack = own_stack_range();
  marking_ = std::make_unique<Marking>(goal_, streams_);
  mark_from_variables();
  if (stack.holds(caller_.stack_pointer)) marking_->add_roots(own_stack_, Range{caller_.stack_pointer, stack.end});
  marking_->finish();
}

void Search::add_thread(const WiderRoots& roots, std::size_t index, bool is_last_pass) {
  const ThreadView& thread = roots.threads[index];
  const bool is_own = thread.id == own_thread_id();
  const RootArea& area = is_own ? own_stack_ : other_threads_;
  Address stack_pointer = is_own ? caller_.stack_pointer : thread.waiting.stack_pointer;
  if (thread.context != nullptr) {
    const StoppedState state = state_of_stopped(*thread.context);
    marking_->add_roots(area, state.registers);
    marking_->add_roots(area, state.vector_registers);
    stack_pointer = state.lowest_in_use;
  }
  // Either may be in an object, if the program has made the stack.
  marking_->add_roots(area, std::array{stack_pointer, thread.record});
  for (const auto& [range, owner] : roots.stacks) {
    // A thread that runs on a fiber's stack has left its own at a depth that is not known.
    if (owner == index && (is_last_pass || range.holds(stack_pointer)))
      marking_->add_roots(area, range.holds(stack_pointer) ? Range{stack_pointer, range.end} : range);
  }
}

void Search::mark_widely(const WiderRoots& roots, bool is_last_pass) {
  mark_from_variables();
  for (const bool own : {true, false}) {
    for (std::size_t i = 0; i < roots.threads.size(); ++i) {
      if ((roots.threads[i].id == own_thread_id()) == own) add_thread(roots, i, is_last_pass);
    }
    marking_->spread();
  }
  for (const RootArea& mapping : roots.mappings) marking_->add_roots(mapping);
  marking_->add_roots(epoll_, roots.epoll_values);
  marking_->finish();
}

void Search::mark_with_threads_stopped() {
  using namespace std::chrono_literals;
  for (const Clock::time_point deadline = Clock::now() + 10s; Clock::now() < deadline;
       std::this_thread::sleep_for(100us)) {
    start_pass();
    if (const StoppedThreads stopped(wider_->threads); stopped.is_whole()) return mark_widely(*wider_, true);
  }
  fail_to_tell("for ten seconds the other threads could not be stopped all at once. End them before the check does.");
}

std::size_t Search::count_suspects() const {
  std::size_t count = 0;
  marking_->for_each_unreached(
      [&](ObjectSlot /*slot*/, ObjectRecord record) { count += marking_->is_suspect(record) ? 1U : 0U; });
  return count;
}

void Search::sweep() const {
  marking_->for_each_unreached([&](ObjectSlot slot, ObjectRecord record) {
    if (record.standing == Standing::withheld && goal_.shuns) give_back_withheld(slot);
    ObjectRecord lost = record;
    lost.lost = true;
    if (!marking_->is_suspect(record) || !slot.replace(record, lost)) return;
    lost_objects().push_back({~slot.start(), lost});
    if (marking_->is_behind_tag(slot))
      lost_behind_tags().insert(~slot.start());
    else
      lost_behind_tags().erase(~slot.start());
  });
}

std::size_t lost_count() { return lost_objects().size(); }

bool may_be_held_by_tag(ObjectSlot lost) { return lost_behind_tags().contains(~lost.start()); }

void for_each_lost(std::size_t from, const std::function<void(ObjectSlot, ObjectRecord)>& use) {
  for (; from < lost_count(); ++from) {
    const auto [inverted, record] = lost_objects()[from];
    if (const ObjectSlot slot = object_table.slot_at(~inverted);
        slot && slot.read().lost && slot.read().born == record.born)
      use(slot, record);
  }
}

}  // namespace jeheap::detail
