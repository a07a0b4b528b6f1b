#include "testing/stack_aliases.hpp"

#include <pthread.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>

#include "base/hash.hpp"
#include "runtime/unprofiled.hpp"
#include "testing/marks.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t pin_size = 16;

struct Leased {
  explicit Leased(std::uint32_t epoch) : aliases(epoch) {}
  StackAliases aliases;
  bool pinned = true;
};

constinit std::mutex leases_mutex;

/// By epoch. It is never destroyed, as a check may end in a static's destructor.
std::map<std::uint32_t, Leased>& leases() {
  static auto* const all = new std::map<std::uint32_t, Leased>;
  return *all;
}

// A thread that takes a dump holds the lock, and a death test that forked just then would never get it.
[[gnu::constructor]] void hold_lock_across_fork() {
  const auto unlock = [] { leases_mutex.unlock(); };
  pthread_atfork([] { leases_mutex.lock(); }, unlock, unlock);
}

bool is_alias(std::size_t frames, std::uint64_t first) { return frames == 1 && first - 1 < StackAliases::count; }

}  // namespace

std::uint64_t StackAliases::find(std::span<void* const> frames) {
  std::uint64_t hash = 0;
  for (void* const frame : frames) hash = std::rotl(hash, 7) + reinterpret_cast<std::uintptr_t>(frame);
  Bucket& bucket = buckets_[hash_to_bits(hash, bucket_bits)];
  if (bucket.alias != 0) return std::ranges::equal(frames, stack(bucket.alias)) ? bucket.alias : 0;
  const bool is_busy = ++bucket.hits == 0;
  if (!is_busy || used_ == count || frames.size() > stacks_[used_].frames.size()) return 0;
  std::ranges::copy(frames, stacks_[used_].frames.begin());
  stacks_[used_].size = frames.size();
  return bucket.alias = static_cast<std::uint8_t>(++used_);
}

AliasLease::AliasLease(std::uint32_t epoch) : epoch_(epoch) {
  const auto lock = freeze();
  Leased& leased = unprofiled([&] { return leases().try_emplace(epoch, epoch).first; })->second;
  ThreadMarks& marks = thread_marks();
  // The call goes through a pointer, since a compiler assumes that malloc reads none of the marks.
  void* (*volatile const allocate)(std::size_t) = std::malloc;
  marks.planting = scope_mark(epoch);
  for (std::size_t i = 0; i < pins_.size(); ++i) {
    marks.planting_frame = i + 1;
    pins_[i] = allocate(pin_size);
  }
  marks.planting = marks.planting_frame = 0;
  marks.aliases = &leased.aliases;
}

AliasLease::~AliasLease() {
  const auto lock = freeze();
  thread_marks().aliases = nullptr;
  for (void* const pin : pins_) std::free(pin);
  Leased& leased = leases().find(epoch_)->second;
  leased.pinned = false;
  if (!still_needed_ || leased.aliases.empty()) leases().erase(epoch_);
}

std::unique_lock<std::mutex> AliasLease::freeze() { return std::unique_lock(leases_mutex); }

std::span<void* const> AliasLease::real_stack(std::uint32_t epoch, std::span<void* const> frames) {
  const auto first = reinterpret_cast<std::uintptr_t>(frames.empty() ? nullptr : frames[0]);
  if (!is_alias(frames.size(), first)) return frames;
  const auto leased = leases().find(epoch);
  return leased == leases().end() ? frames.first(0) : leased->second.aliases.stack(first);
}

bool AliasLease::resolve(std::uint32_t epoch, CountedStack& found) {
  if (found.stack.empty() || !is_alias(found.stack.size(), found.stack[0])) return false;
  const Leased& leased = leases().at(epoch);
  found.objects -= leased.pinned ? 1 : 0;
  found.bytes -= leased.pinned ? pin_size : 0;
  const std::span<void* const> frames = leased.aliases.stack(found.stack[0]);
  found.stack.clear();
  for (void* const frame : frames) found.stack.push_back(reinterpret_cast<std::uintptr_t>(frame));
  return found.objects != 0;
}

}  // namespace jeheap::detail
