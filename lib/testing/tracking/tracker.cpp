#include "testing/tracking/tracker.hpp"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <map>

#include "base/range.hpp"
#include "runtime/backtrace_hook.hpp"
#include "testing/tracking/allocation_trace.hpp"
#include "testing/tracking/current_stack.hpp"
#include "testing/tracking/jemalloc_calls.hpp"
#include "testing/tracking/stale_pages.hpp"

namespace jeheap::detail {
namespace {

constinit std::atomic<ModuleHistory*> tracked_history = &own_module_history;
constinit std::atomic<Address> loader_start = 0;
constinit std::atomic<Address> loader_size = 0;

[[gnu::noinline]] void find_loader() {
  const Address start = getauxval(AT_BASE);
  Address size = 1;
  if (const auto* const header = reinterpret_cast<const ElfW(Ehdr)*>(start)) {
    for (const ElfW(Phdr) & segment :
         std::span(reinterpret_cast<const ElfW(Phdr)*>(start + header->e_phoff), header->e_phnum))
      size = std::max<Address>(size, segment.p_vaddr + segment.p_memsz);
  }
  loader_start = start;
  loader_size = size;
}

// The loader keeps its tables, and the thread-local storage of libraries, where a search cannot follow: in the records
// of threads that have ended, for one.
[[gnu::always_inline]] inline bool is_called_by_loader(WalkStart frame) {
  if (loader_size.load(std::memory_order_acquire) == 0) [[unlikely]]
    find_loader();
  const Address caller = without_signature(read_word(frame.record + sizeof(Address)));
  return caller - loader_start.load(std::memory_order_relaxed) < loader_size.load(std::memory_order_relaxed);
}

std::size_t size_class_of(std::size_t asked) {
  static constinit std::array<std::atomic<std::uint16_t>, page_size / 8 + 1> by_words = {};
  if (asked > page_size) return nallocx(asked, 0);
  std::atomic<std::uint16_t>& known = by_words[(asked + 7) / 8];
  if (known.load(std::memory_order_relaxed) == 0) [[unlikely]]
    known = static_cast<std::uint16_t>(nallocx(std::max<std::size_t>(asked, 1), 0));
  return known.load(std::memory_order_relaxed);
}

// Writing to a large buffer would make all of it resident, though the program may use little.
[[gnu::noinline]] void clear_large(Range range) {
  const auto page = static_cast<Address>(getpagesize());
  const Range pages{(range.start + page - 1) / page * page, range.end / page * page};
  const int host_errno = errno;
  const bool dropped = madvise(reinterpret_cast<void*>(pages.start), pages.size(), MADV_DONTNEED) == 0;
  errno = host_errno;
  for (const Range part : {Range{range.start, dropped ? pages.start : pages.end}, Range{pages.end, range.end}})
    std::memset(reinterpret_cast<void*>(part.start), 0, part.size());
}

void clear(Range range) {
  constexpr std::size_t most_written = 128U << 10U;
  if (range.size() > most_written) [[unlikely]]
    clear_large(range);
  else
    std::memset(reinterpret_cast<void*>(range.start), 0, range.size());
}

StackRef stack_from(WalkStart frame) {
  thread_tracking.is_taking_stack = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const StackRef stack = take_current_stack(frame, *tracked_history.load(std::memory_order_relaxed));
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread_tracking.is_taking_stack = false;
  return stack;
}

constinit std::atomic<std::uint64_t> withheld_bytes = 0;

bool is_stale_pointer_into(ObjectSlot slot) {
  // What is withheld is seldom resident, but it counts against a limit on address space.
  constexpr std::uint64_t most_withheld = 1U << 30U;
  if (slot.size() <= page_size) return slot.read().standing == Standing::shunned;
  return withheld_bytes + slot.size() <= most_withheld &&
         stale_pages.overlap({slot.start(), slot.start() + slot.size()});
}

[[gnu::noinline]] bool record_unusual(ObjectSlot slot, ObjectRecord record, std::size_t asked, WalkStart frame,
                                      Arrival arrival) {
  ThreadTracking& thread = thread_tracking;
  const bool was_sampled = std::exchange(thread.was_sampled, false);
  // jemalloc's dumps would count a sampled object that was withheld.
  const bool is_shunned = !was_sampled && is_stale_pointer_into(slot);
  thread.took_shunned = is_shunned && arrival == Arrival::final ? ~slot.start() : 0;
  if (is_shunned && arrival != Arrival::final) {
    record.standing = Standing::withheld;
    withheld_bytes += slot.size();
  } else if (thread.own != 0 || thread.is_taking_stack) {
    record.standing = thread.checking != 0 ? Standing::checks : Standing::own;
  } else {
    record.stack = stack_from(frame);
    record.standing = thread.ignored > 0 || is_called_by_loader(frame) ? Standing::ignored
                      : thread.lasting > 0                             ? Standing::lasting
                                                                       : Standing::ordinary;
    record.in_dumps = !was_sampled && open_scopes != 0;
  }
  if (record.standing == Standing::ignored || record.standing == Standing::withheld) slot.page->watched = true;
  slot.write(record);
  if (AllocationTrace::is_on() && record.standing == Standing::ordinary)
    AllocationTrace::note_allocation(slot.start(), asked, record.stack);
  return record.standing != Standing::withheld;
}

void list_objects_of_scopes(ExactTracker::Use use, void* context) {
  std::map<StackRef, std::pair<std::uint64_t, std::uint64_t>> sums;
  object_table.for_each([](const PageRecords&) { return true; },
                        [&](ObjectSlot slot, ObjectRecord record) {
                          if (!record.in_dumps) return;
                          auto& [objects, bytes] = sums[StackRef{record.stack}];
                          ++objects, bytes += slot.size();
                        });
  for (const auto& [stack, sum] : sums) {
    const std::vector<std::uint64_t> addresses = addresses_of(stack);
    use(context, addresses.data(), addresses.size(), sum.first, sum.second);
  }
}

constexpr ExactTracker as_exact_tracker{
    .note_sample = [] { thread_tracking.was_sampled = true; },
    .count_own_work = [](int change) { thread_tracking.own += change; },
    .has_open_scope = [] { return open_scopes != 0; },
    .list_objects = list_objects_of_scopes,
};

}  // namespace

bool track_allocation(void* memory, std::size_t asked, std::size_t filled, WalkStart frame, Arrival arrival) {
  ThreadTracking& thread = thread_tracking;
  const auto start = reinterpret_cast<Address>(memory);
  const std::size_t size = arrival == Arrival::plain ? size_class_of(asked) : sallocx(memory, 0);
  clear({start + std::min(filled, size), start + size});
  const ObjectSlot slot = object_table.slot_for_new(start, size);
  ObjectRecord record = {};
  record.born = current_epoch.load(std::memory_order_relaxed);
  if (slot.page->latest_birth.load(std::memory_order_relaxed) < record.born)
    slot.page->latest_birth.store(record.born, std::memory_order_relaxed);
  if (slot.read().standing == Standing::shunned || size > page_size ||
      (thread.own | thread.ignored | thread.lasting) != 0 || thread.is_taking_stack || thread.was_sampled ||
      is_called_by_loader(frame) || AllocationTrace::is_on()) [[unlikely]]
    return record_unusual(slot, record, asked, frame, arrival);
  record.stack = stack_from(frame);
  record.in_dumps = open_scopes.load(std::memory_order_relaxed) != 0;
  slot.write(record);
  return true;
}

bool withhold_if_shunned(void* memory) {
  const auto start = reinterpret_cast<Address>(memory);
  if (std::exchange(thread_tracking.took_shunned, 0) != ~start || AllocationTrace::is_on()) return false;
  const ObjectSlot slot = object_table.slot_at(start);
  ObjectRecord record = slot.read();
  record.standing = Standing::withheld;
  withheld_bytes += slot.size();
  record.in_dumps = false;
  slot.page->watched = true;
  slot.write(record);
  return true;
}

void give_back_withheld(ObjectSlot slot) {
  withheld_bytes -= slot.size();
  std::free(reinterpret_cast<void*>(slot.start()));
}

void track_restoration(void* memory, ObjectRecord record) {
  if (record.is_live()) object_table.slot_at(reinterpret_cast<Address>(memory)).write(record);
}

void join_runtime() {
  tracked_history = shared_state().modules;
  shared_state().tracker = &as_exact_tracker;
  if (const Jemalloc jemalloc = find_jemalloc(); jemalloc.profiling) watch_stacks(jemalloc);
}

}  // namespace jeheap::detail
