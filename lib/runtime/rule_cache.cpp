#include "runtime/rule_cache.hpp"

#include <array>
#include <atomic>
#include <cstring>

#include "base/hash.hpp"
#include "runtime/loaded_modules.hpp"

#ifdef JEHEAP_HAS_STACK_WALK

namespace jeheap::detail {
namespace {

struct CachedRules {
  std::uintptr_t instruction = 0;
  std::uint64_t entry_hash = 0;
  InstructionRules found;
  std::uint32_t entry_position = 0;
};

/// One cache line under a sequence lock: its version is odd while it is written, and a reader that sees it change takes
/// that for a miss. Nobody waits, so a writer that is interrupted, or lost in a fork, costs only this one slot.
class alignas(64) RuleSlot {
 public:
  [[nodiscard]] CachedRules load() const {
    const std::uint64_t version = version_.load(std::memory_order_acquire);
    Words copy;
    for (std::size_t i = 0; i < copy.size(); ++i) copy[i] = words_[i].load(std::memory_order_acquire);
    CachedRules cached;
    if (version % 2 == 0 && version_.load(std::memory_order_relaxed) == version)
      std::memcpy(static_cast<void*>(&cached), copy.data(), sizeof cached);
    return cached;
  }

  void store(const CachedRules& cached) {
    std::uint64_t version = version_.load(std::memory_order_relaxed);
    if (version % 2 != 0 || !version_.compare_exchange_strong(version, version + 1)) return;
    Words copy;
    std::memcpy(copy.data(), &cached, sizeof cached);
    for (std::size_t i = 0; i < copy.size(); ++i) words_[i].store(copy[i], std::memory_order_release);
    version_.store(version + 2, std::memory_order_release);
  }

 private:
  using Words = std::array<std::uint64_t, sizeof(CachedRules) / sizeof(std::uint64_t)>;
  std::atomic<std::uint64_t> version_ = 0;
  std::array<std::atomic<std::uint64_t>, std::tuple_size_v<Words>> words_ = {};
};

// These take 256 KiB of address space, of which only the pages in use are resident.
constexpr unsigned rule_slot_bits = 12;
constinit std::array<RuleSlot, 1U << rule_slot_bits> rule_slots;

}  // namespace

InstructionRules rules_at(std::uintptr_t instruction) {
  RuleSlot& slot = rule_slots[hash_to_bits(instruction, rule_slot_bits)];
  CachedRules cached = slot.load();
  const bool known = cached.instruction == instruction;
  if (known && cached.found.permanent) return cached.found;

  FrameEntry entry{.bytes = {}, .position = cached.entry_position};
  if (const Described described = find_frame_entry(instruction, entry); described != Described::yes)
    return {.rules = {}, .described = described};
  const std::uint64_t hash = hash_of(entry);
  if (known && cached.entry_hash == hash) return cached.found;

  cached = {instruction, hash, {.rules = {}, .permanent = is_permanent_module(entry.module)}, entry.position};
  cached.found.described = read_frame_rules(entry, cached.found.rules);
  slot.store(cached);
  return cached.found;
}

}  // namespace jeheap::detail

#endif
