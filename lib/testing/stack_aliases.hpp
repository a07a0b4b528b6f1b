#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <span>

#include "base/scoped.hpp"
#include "formats/stack_profile.hpp"

// This makes a loop that allocates and frees inside a scope twice as fast.
//
// jemalloc keeps a record for each stack that has a live object. When a stack's only object comes and goes, it makes
// and destroys that record each time, which is half of the cost. One long-lived object from the same stack would keep
// the record, but the hook runs inside malloc and cannot allocate one. So a scope begins by allocating an object, a
// pin, for each of a few made-up stacks of one frame: the aliases. Once the hook has seen a real stack often, it gives
// jemalloc an alias in its place, and remembers here what the alias stands for.
namespace jeheap::detail {

/// Which real stacks one scope's aliases stand for.
class StackAliases {
 public:
  /// An alias's frame is a number from 1 to this. No code is at so low an address.
  static constexpr std::size_t count = 16;

  explicit StackAliases(std::uint32_t epoch) : epoch_(epoch) {}

  [[nodiscard]] std::uint32_t epoch() const { return epoch_; }
  [[nodiscard]] bool empty() const { return used_ == 0; }

  /// The alias for a stack, or 0 if it has none yet. Only the scope's own thread may call it. It does not allocate.
  std::uint64_t find(std::span<void* const> frames);

  /// The real stack of an alias; empty if that has not been handed out. Any thread may call it.
  [[nodiscard]] std::span<void* const> stack(std::uint64_t alias) const {
    return alias > used_ ? std::span<void* const>()
                         : std::span(stacks_[alias - 1].frames).first(stacks_[alias - 1].size);
  }

 private:
  struct Stack {
    std::array<void*, 128> frames;
    std::size_t size;
  };
  /// Stacks are counted by their hash. The one that makes a bucket's count overflow gets the next free alias.
  struct Bucket {
    std::uint8_t hits = 0;
    std::uint8_t alias = 0;
  };
  static constexpr unsigned bucket_bits = 8;

  std::uint32_t epoch_;
  std::atomic<std::size_t> used_ = 0;
  std::array<Bucket, 1U << bucket_bits> buckets_ = {};
  std::array<Stack, count> stacks_;
};

/// While it lives, the calling thread's hook may use aliases for this scope, and their pins are held.
class AliasLease : Pinned {
 public:
  explicit AliasLease(std::uint32_t epoch);
  ~AliasLease();

  /// Says that no live object has one of these aliases. Otherwise their stacks are kept for outer scopes and for dumps.
  void forget_at_end() { still_needed_ = false; }

  /// No lease begins or ends while this lock is held. The two calls below need it.
  static std::unique_lock<std::mutex> freeze();

  /// The real stack, if these frames are an alias of that scope; otherwise the frames themselves.
  static std::span<void* const> real_stack(std::uint32_t epoch, std::span<void* const> frames);

  /// If the objects are under an alias, takes out the pin, gives them their real stack, and returns whether any is
  /// left.
  static bool resolve(std::uint32_t epoch, CountedStack& found);

 private:
  std::uint32_t epoch_;
  bool still_needed_ = true;
  std::array<void*, StackAliases::count> pins_ = {};
};

}  // namespace jeheap::detail
