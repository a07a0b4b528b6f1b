#include "testing/tracking/allocation_trace.hpp"

#include <deque>
#include <mutex>
#include <unordered_map>

#include "testing/tracking/tracker.hpp"

namespace jeheap::detail {
namespace {

struct TraceEvent {
  Address inverted;  ///< As it stands, the address would hold the object.
  std::uint64_t size;
  StackRef stack;
  bool is_release;
};

constinit std::mutex trace_mutex;
constinit std::deque<TraceEvent>* trace_events = nullptr;

void note_event(TraceEvent event) {
  // The list's own memory is then not traced, which would take the lock a second time.
  const CountWhile own(thread_tracking.own);
  const std::lock_guard lock(trace_mutex);
  if (trace_events != nullptr) trace_events->push_back(event);
}

}  // namespace

AllocationTrace::AllocationTrace() {
  const auto unlock = [] { trace_mutex.unlock(); };
  [[maybe_unused]] static const int once = pthread_atfork([] { trace_mutex.lock(); }, unlock, unlock);
  const CountWhile own(thread_tracking.own);
  const std::lock_guard lock(trace_mutex);
  if (open_traces++ == 0) trace_events = new std::deque<TraceEvent>();
  first_event_ = trace_events->size();
}

AllocationTrace::~AllocationTrace() {
  const std::lock_guard lock(trace_mutex);
  if (--open_traces == 0) delete std::exchange(trace_events, nullptr);
}

void AllocationTrace::note_allocation(Address object, std::uint64_t size, StackRef stack) {
  note_event({~object, size, stack, false});
}

void AllocationTrace::note_release(Address object) { note_event({~object, 0, StackRef::none, true}); }

std::map<StackRef, Tally> AllocationTrace::allocations() const {
  const CountWhile own(thread_tracking.own);
  const std::lock_guard lock(trace_mutex);
  std::map<StackRef, Tally> sums;
  for (std::size_t i = first_event_; i < trace_events->size(); ++i) {
    if (const TraceEvent& event = (*trace_events)[i]; !event.is_release) sums[event.stack].add({1, event.size});
  }
  return sums;
}

std::map<StackRef, Tally> AllocationTrace::at_peak(const std::function<bool(StackRef)>& counts) const {
  const CountWhile own(thread_tracking.own);
  const std::lock_guard lock(trace_mutex);
  std::unordered_map<Address, const TraceEvent*> live;
  // Plays the events before `end`, and returns the one that follows the peak.
  const auto replay = [&](std::size_t end) {
    live.clear();
    std::uint64_t bytes = 0;
    std::uint64_t most = 0;
    std::size_t after_peak = first_event_;
    for (std::size_t i = first_event_; i < end; ++i) {
      const TraceEvent& event = (*trace_events)[i];
      if (const auto gone = live.extract(event.inverted)) bytes -= gone.mapped()->size;
      if (event.is_release || !counts(event.stack)) continue;
      live[event.inverted] = &event;
      bytes += event.size;
      if (bytes > most) most = bytes, after_peak = i + 1;
    }
    return after_peak;
  };
  replay(replay(trace_events->size()));
  std::map<StackRef, Tally> sums;
  for (const auto& [address, event] : live) sums[event->stack].add({1, event->size});
  return sums;
}

}  // namespace jeheap::detail
