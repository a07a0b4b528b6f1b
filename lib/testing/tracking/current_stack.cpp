#include "testing/tracking/current_stack.hpp"

#include <unwind.h>

#include <algorithm>
#include <array>
#include <new>
#include <optional>

#include "runtime/rule_cache.hpp"
#include "runtime/stack_walk.hpp"
#include "testing/tracking/table_memory.hpp"

namespace jeheap::detail {
namespace {

#ifdef JEHEAP_HAS_STACK_WALK

/// The rules of an ordinary frame in a module that cannot be unloaded, in one word, so that a thread reads them whole.
/// Its return address is just below its caller's stack pointer, which is an offset from rsp or from rbp.
struct PlainRules {
  static constexpr unsigned index_bits = 14;
  enum Kind : std::uint8_t { from_rsp, from_rbp, outermost, not_plain };

  std::uint64_t address_tag : 47 - index_bits;
  std::uint64_t kind : 2;
  std::uint64_t rbp_words : 8;  ///< How far below the caller's stack pointer its rbp is saved, or 0.
  std::uint64_t frame_words : 21;
};

constinit std::array<std::atomic<PlainRules>, 1U << PlainRules::index_bits> plain_rules = {};

[[gnu::noinline]] PlainRules read_plain_rules(Address address) {
  const auto [rules, described, permanent] = rules_at(address - 1);
  const auto frame_words = static_cast<std::uint64_t>(rules.frame.offset / 8);
  const auto rbp_words = static_cast<std::uint64_t>(rules.rbp_saved ? -rules.rbp.offset / 8 : 0);
  PlainRules plain = {address >> PlainRules::index_bits & 0x1'ffff'ffffU, PlainRules::not_plain, rbp_words & 0xffU,
                      frame_words & 0x1f'ffffU};
  if (described != Described::yes || !permanent || rules.signal || rules.frame_indirect) return plain;
  const auto is_at = [](FramePlace place, std::uint64_t words) {
    return place.base == Register::frame_address && place.offset == -8 * static_cast<std::int64_t>(words);
  };
  if (rules.return_address.base == Register::other) {
    plain.kind = PlainRules::outermost;
  } else if (is_at(rules.return_address, 1) && (!rules.rbp_saved || is_at(rules.rbp, plain.rbp_words)) &&
             rules.frame.offset == 8 * static_cast<std::int64_t>(plain.frame_words)) {
    if (rules.frame.base == Register::rsp) plain.kind = PlainRules::from_rsp;
    if (rules.frame.base == Register::rbp) plain.kind = PlainRules::from_rbp;
  }
  return plain;
}

PlainRules plain_rules_at(Address address) {
  // With the tag, the index gives all of the address.
  std::atomic<PlainRules>& cached = plain_rules[(address ^ address >> PlainRules::index_bits) % plain_rules.size()];
  PlainRules rules = cached.load(std::memory_order_relaxed);
  if (rules.address_tag != address >> PlainRules::index_bits) [[unlikely]] {
    rules = read_plain_rules(address);
    cached.store(rules, std::memory_order_relaxed);
  }
  return rules;
}

/// A thread's last stack.
class LastStack {
 public:
  /// The C library gives a new thread the descriptor of one that has ended, and the new one takes its stack here too.
  static LastStack& of_this_thread() {
    [[gnu::tls_model("initial-exec")]] static constinit thread_local LastStack* own = nullptr;
    if (own == nullptr) [[unlikely]]
      own = adopt();
    return *own;
  }

  /// Gives nothing if a frame is not plain, or is on a fiber's stack, or if the frames are too many.
  std::optional<StackRef> take(Address start) {
    if (!memory_.holds(start) && !extend_memory_to(start)) [[unlikely]]
      return std::nullopt;
    const OwnStack memory = memory_;
    Step step{start + 2 * sizeof(Address), read_word(start + sizeof(Address)), start, read_word(start)};
    std::size_t fresh = 0;
    // The levels below this may still be on the stack.
    std::size_t kept = depth_;
    for (bool is_checked = false;; ++fresh) {
      while (kept > 0 && levels_[kept - 1].stack_pointer < step.stack_pointer) --kept;
      if (kept > 0 && levels_[kept - 1].is_same_as(step)) {
        const std::size_t standing = std::exchange(is_checked, true) ? kept : levels_standing(kept - 1) + 1;
        if (standing == kept) return join(kept, step, fresh);
        kept = standing;
      }
      const PlainRules rules = plain_rules_at(step.address);
      if (rules.kind == PlainRules::not_plain || fresh == most_levels) return std::nullopt;
      steps_[fresh] = {step, rules};
      if (rules.kind == PlainRules::outermost) return extend(0, fresh + 1);
      const Address frame =
          (rules.kind == PlainRules::from_rbp ? step.rbp : step.stack_pointer) + 8 * Address{rules.frame_words};
      step.rbp_slot = rules.rbp_words == 0 ? 0 : frame - 8 * Address{rules.rbp_words};
      if (frame <= step.stack_pointer || !memory.holds(frame - 8) ||
          (step.rbp_slot != 0 && !memory.holds(step.rbp_slot)))
        return std::nullopt;
      step = {frame, read_word(frame - 8), step.rbp_slot, step.rbp_slot == 0 ? step.rbp : read_word(step.rbp_slot)};
    }
  }

 private:
  static constexpr std::size_t most_levels = 1024;

  /// A frame as its callee returns to it.
  struct Step {
    Address stack_pointer;
    Address address;   ///< It is stored just below the stack pointer.
    Address rbp_slot;  ///< Where the callee saved rbp, or 0 if that left it alone.
    Address rbp;
  };

  struct Level {
    Address stack_pointer;
    Address address;
    // The second word that must not have changed: the saved rbp if that matters, and otherwise the address again.
    Address other_slot;
    Address other_value;
    Address rbp;
    std::uint64_t hash;
    StackRef stack;  ///< `none` until it is needed.
    bool needs_rbp;  ///< Whether this rbp leads to any frame. Most functions keep their own data in it.

    [[nodiscard]] bool is_same_as(const Step& step) const {
      return stack_pointer == step.stack_pointer && address == step.address && (!needs_rbp || rbp == step.rbp);
    }
    void take_rbp_from(const Step& step) {
      const bool matters = needs_rbp && step.rbp_slot != 0;
      other_slot = matters ? step.rbp_slot : stack_pointer - 8;
      other_value = matters ? step.rbp : address;
      rbp = step.rbp;
    }
  };

  [[gnu::noinline]] static LastStack* adopt() {
    static constinit std::atomic<LastStack*> latest = nullptr;
    LastStack* found = latest;
    while (found != nullptr && found->thread_ != pthread_self()) found = found->next_;
    if (found == nullptr) {
      found = new (take_table_memory(sizeof(LastStack))) LastStack;
      found->next_ = latest;
      while (!latest.compare_exchange_weak(found->next_, found)) continue;
    }
    found->memory_ = {};
    found->depth_ = 0;
    return found;
  }

  [[gnu::noinline]] bool extend_memory_to(Address start) {
    const int host_errno = errno;
    memory_.extend_to(start);
    errno = host_errno;
    return memory_.holds(start);
  }

  /// How many of the outermost levels, up to `most`, are on the stack as they were.
  [[nodiscard]] std::size_t levels_standing(std::size_t most) const {
    const auto has_changed = [](const Level& level) {
      return ((read_word(level.stack_pointer - 8) ^ level.address) |
              (read_word(level.other_slot) ^ level.other_value)) != 0;
    };
    return static_cast<std::size_t>(std::find_if(levels_.begin(), levels_.begin() + most, has_changed) -
                                    levels_.begin());
  }

  std::optional<StackRef> join(std::size_t kept, const Step& step, std::size_t fresh) {
    levels_[kept - 1].take_rbp_from(step);
    depth_ = kept;
    return kept + fresh > most_levels ? std::nullopt : std::optional(extend(kept, fresh));
  }

  /// Puts the steps that were just walked on top of the outer levels.
  StackRef extend(std::size_t depth, std::size_t fresh) {
    std::uint64_t hash = depth == 0 ? 0 : levels_[depth - 1].hash;
    bool needs_rbp = depth != 0 && levels_[depth - 1].needs_rbp;
    while (fresh-- > 0) {
      const auto& [step, rules] = steps_[fresh];
      hash = hash_of_stack(hash, step.address);
      needs_rbp = rules.kind == PlainRules::from_rbp || (rules.rbp_words == 0 && needs_rbp);
      Level& level = levels_[depth++] = {step.stack_pointer, step.address, 0, 0, 0, hash, StackRef::none, needs_rbp};
      level.take_rbp_from(step);
    }
    depth_ = depth;
    for (; depth > 0; --depth) {
      Level& level = levels_[depth - 1];
      if (level.stack == StackRef::none) level.stack = find_stack(level.hash);
      if (level.stack != StackRef::none) break;
    }
    for (; depth < depth_; ++depth) {
      Level& level = levels_[depth];
      level.stack = add_stack(level.hash, depth == 0 ? StackRef::none : levels_[depth - 1].stack, level.address);
    }
    return levels_[depth_ - 1].stack;
  }

  struct Walked {
    Step step;
    PlainRules rules;
  };

  pthread_t thread_ = pthread_self();
  LastStack* next_ = nullptr;
  OwnStack memory_;
  std::size_t depth_ = 0;
  // These two are left as the kernel gave them, so that only the levels in use are resident.
  std::array<Level, most_levels> levels_;  ///< Outermost first.
  std::array<Walked, most_levels> steps_;  ///< Innermost first.
};

unsigned walk_whole_stack(const void* start, std::span<void*> frames) { return walk_stack(start, frames); }

#else

// This also gives the tracker's own frames, up to that of `malloc`, where reports cut them off.
unsigned walk_whole_stack(const void* /*start*/, std::span<void*> frames) {
  std::span<void*> room = frames;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* argument) {
        auto& rest = *static_cast<std::span<void*>*>(argument);
        if (rest.empty() || _Unwind_GetIP(context) == 0) return _URC_END_OF_STACK;
        rest[0] = reinterpret_cast<void*>(_Unwind_GetIP(context));
        rest = rest.subspan(1);
        return _URC_NO_REASON;
      },
      &room);
  return static_cast<unsigned>(frames.size() - room.size());
}

#endif

[[gnu::noinline]] StackRef take_unusual_stack(const void* start, ModuleHistory& history) {
  std::array<void*, 128> frames;
  unsigned count = walk_whole_stack(start, frames);
  note_modules(history, frames.data(), &count, frames.size());
  const auto address_at = [&](unsigned index) { return reinterpret_cast<Address>(frames[index]); };
  std::uint64_t hash = 0;
  for (unsigned i = count; i-- > 0;) hash = hash_of_stack(hash, address_at(i));
  StackRef stack = find_stack(hash);
  if (stack != StackRef::none) return stack;
  hash = 0;
  for (unsigned i = count; i-- > 0;) {
    hash = hash_of_stack(hash, address_at(i));
    const StackRef known = find_stack(hash);
    stack = known != StackRef::none ? known : add_stack(hash, stack, address_at(i));
  }
  return stack;
}

}  // namespace

StackRef take_current_stack(const void* start, ModuleHistory& history) {
#ifdef JEHEAP_HAS_STACK_WALK
  if (const std::optional<StackRef> stack = LastStack::of_this_thread().take(reinterpret_cast<Address>(start)))
    return *stack;
#endif
  return take_unusual_stack(start, history);
}

}  // namespace jeheap::detail
