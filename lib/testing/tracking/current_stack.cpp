#include "testing/tracking/current_stack.hpp"

#include <unwind.h>

#include <array>
#include <bit>
#include <new>

#include "runtime/rule_cache.hpp"
#include "runtime/stack_walk.hpp"
#include "testing/tracking/table_memory.hpp"

namespace jeheap::detail {
namespace {

// This shortcut relies on where x86-64 keeps return addresses.
#ifdef __x86_64__

/// The rules of an ordinary frame in a module that cannot be unloaded, in one word, so that a thread reads them whole.
/// Its return address is just below its caller's stack pointer, which is an offset from rsp or from rbp.
struct PlainRules {
  static constexpr unsigned index_bits = 14;
  enum Kind : std::uint8_t { ordinary, outermost, not_plain };

  std::uint64_t frame_words : 16;
  std::uint64_t rbp_words : 8;  ///< How far below the caller's stack pointer its rbp is saved, or 0.
  std::uint64_t from_rbp : 1;
  std::uint64_t kind : 6;
  std::uint64_t address_tag : 47 - index_bits;

  /// A comparison of the field makes the compiler put the word together again, and the next frame waits for that.
  [[nodiscard]] bool is_for(Address address) const {
    return std::bit_cast<std::uint64_t>(*this) >> (64 - 47 + index_bits) == address >> index_bits;
  }
};

constinit std::atomic<std::atomic<PlainRules>*> plain_rules = nullptr;
constexpr std::size_t plain_rule_count = 1U << PlainRules::index_bits;

[[gnu::noinline]] PlainRules read_plain_rules(Address address) {
  const auto [rules, described, permanent] = rules_at(address - 1);
  const auto frame_words = static_cast<std::uint64_t>(rules.frame.offset / 8);
  const auto rbp_words = static_cast<std::uint64_t>(rules.frame_pointer_saved ? -rules.frame_pointer.offset / 8 : 0);
  PlainRules plain = {frame_words & 0xffffU, rbp_words & 0xffU, rules.frame.base == Register::frame_pointer,
                      PlainRules::not_plain, address >> PlainRules::index_bits & 0x1'ffff'ffffU};
  if (described != Described::yes || !permanent || rules.signal || rules.frame_indirect) return plain;
  const auto is_at = [](FramePlace place, std::uint64_t words) {
    return place.base == Register::frame_address && place.offset == -8 * static_cast<std::int64_t>(words);
  };
  if (rules.return_address.base == Register::other) {
    plain.kind = PlainRules::outermost;
  } else if (is_at(rules.return_address, 1) &&
             (!rules.frame_pointer_saved || is_at(rules.frame_pointer, plain.rbp_words)) &&
             rules.frame.offset == 8 * static_cast<std::int64_t>(plain.frame_words)) {
    if (rules.frame.base == Register::stack_pointer || rules.frame.base == Register::frame_pointer)
      plain.kind = PlainRules::ordinary;
  }
  return plain;
}

PlainRules plain_rules_at(std::atomic<PlainRules>* cache, Address address) {
  std::atomic<PlainRules>& cached = cache[address % plain_rule_count];
  PlainRules rules = cached.load(std::memory_order_relaxed);
  if (!rules.is_for(address)) [[unlikely]] {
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

  /// Gives `StackRef::none` if a frame is not plain, or is on a fiber's stack, or if the frames are too many.
  StackRef take(Address start) {
    const Guard* guard = guards_.data();
#pragma GCC unroll 4
    while (read_word(guard->slot) == guard->value) ++guard;
    return guard->level == depth_ && start == start_ ? stack_ : walk(start, guard->level);
  }

 private:
  static constexpr std::size_t most_levels = 1024;

  /// A frame as its callee returns to it.
  struct Step {
    Address stack_pointer;
    Address address;   ///< It is stored just below the stack pointer.
    Address rbp_slot;  ///< Where the callee saved rbp, or 0 if that left it alone.
    Address rbp;
    PlainRules rules;
  };

  struct Level {
    Address stack_pointer;
    Address rbp;
    std::uint64_t hash;
    StackRef stack;             ///< `none` until it is needed.
    std::uint16_t first_guard;  ///< This one is of its return address.
    bool needs_rbp;             ///< Whether this rbp leads to any frame. Most functions keep their own data in it.
  };

  /// A word of the stack that must not have changed, if a level and those inside it are still to stand.
  struct Guard {
    Address slot;
    Address value;
    std::size_t level;
  };

  /// `standing` of the outermost levels are as they were, though the inner of those may have returned since.
  [[gnu::noinline]] StackRef walk(Address start, std::size_t standing) {
    if (!memory_.holds(start) && !extend_memory_to(start)) return StackRef::none;
    const OwnStack memory = memory_;
    std::atomic<PlainRules>* const cache = table_at(plain_rules, plain_rule_count);
    Address stack_pointer = start + 2 * sizeof(Address);
    Address rbp_slot = start;
    Address rbp = read_word(start);
    for (std::size_t fresh = 0; fresh < most_levels; ++fresh) {
      const Address address = read_word(stack_pointer - 8);
      const PlainRules rules = plain_rules_at(cache, address);
      steps_[fresh] = {stack_pointer, address, rbp_slot, rbp, rules};
      for (; standing > 0 && levels_[standing - 1].stack_pointer <= stack_pointer; --standing) {
        const Level& level = levels_[standing - 1];
        if (level.stack_pointer == stack_pointer && (!level.needs_rbp || level.rbp == rbp))
          return rebuild(start, standing - 1, fresh + 1);
      }
      if (rules.kind != PlainRules::ordinary) [[unlikely]]
        return rules.kind == PlainRules::outermost ? rebuild(start, 0, fresh + 1) : StackRef::none;
      const Address frame = (rules.from_rbp != 0 ? rbp : stack_pointer) + 8 * Address{rules.frame_words};
      rbp_slot = rules.rbp_words == 0 ? 0 : frame - 8 * Address{rules.rbp_words};
      if (frame <= stack_pointer || !memory.holds(frame - 8) || (rbp_slot != 0 && !memory.holds(rbp_slot))) break;
      if (rbp_slot != 0) rbp = read_word(rbp_slot);
      stack_pointer = frame;
    }
    return StackRef::none;
  }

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
    found->start_ = found->depth_ = 0;
    found->end_guards_at(0);
    return found;
  }

  /// The last guard never holds, so the loop over them needs no count.
  void end_guards_at(std::size_t count) { guards_[count] = {reinterpret_cast<Address>(&depth_), ~Address{0}, depth_}; }

  [[gnu::noinline]] bool extend_memory_to(Address start) {
    const int host_errno = errno;
    memory_.extend_to(start);
    errno = host_errno;
    return memory_.holds(start);
  }

  /// Puts the steps that were just walked on top of that many outer levels.
  StackRef rebuild(Address start, std::size_t depth, std::size_t fresh) {
    if (depth + fresh > most_levels) return StackRef::none;
    std::uint64_t hash = depth == 0 ? 0 : levels_[depth - 1].hash;
    bool needs_rbp = depth != 0 && levels_[depth - 1].needs_rbp;
    std::size_t guards = depth == 0 ? 0 : levels_[depth].first_guard;
    for (; fresh > 0; ++depth) {
      const Step& step = steps_[--fresh];
      hash = hash_of_stack(hash, step.address);
      needs_rbp = (step.rules.kind == PlainRules::ordinary && step.rules.from_rbp != 0) ||
                  (step.rules.rbp_words == 0 && needs_rbp);
      levels_[depth] = {step.stack_pointer, step.rbp, hash, StackRef::none, static_cast<std::uint16_t>(guards),
                        needs_rbp};
      guards_[guards++] = {step.stack_pointer - 8, step.address, depth};
      if (needs_rbp && step.rbp_slot != 0) guards_[guards++] = {step.rbp_slot, step.rbp, depth};
    }
    start_ = start;
    depth_ = depth;
    end_guards_at(guards);
    const StackRef known = levels_[depth - 1].stack = find_stack(hash);
    return stack_ = known != StackRef::none ? known : add_levels();
  }

  [[gnu::noinline]] StackRef add_levels() {
    std::size_t depth = depth_ - 1;
    for (; depth > 0; --depth) {
      Level& level = levels_[depth - 1];
      if (level.stack == StackRef::none) level.stack = find_stack(level.hash);
      if (level.stack != StackRef::none) break;
    }
    for (; depth < depth_; ++depth) {
      Level& level = levels_[depth];
      level.stack = add_stack(level.hash, depth == 0 ? StackRef::none : levels_[depth - 1].stack,
                              guards_[level.first_guard].value);
    }
    return levels_[depth_ - 1].stack;
  }

  pthread_t thread_ = pthread_self();
  LastStack* next_ = nullptr;
  OwnStack memory_;
  Address start_ = 0;
  std::size_t depth_ = 0;
  StackRef stack_ = StackRef::none;
  // These are left as the kernel gave them, so that only the parts in use are resident.
  std::array<Guard, 2 * most_levels + 1> guards_;  ///< Outermost first.
  std::array<Level, most_levels> levels_;          ///< Likewise.
  std::array<Step, most_levels> steps_;            ///< Innermost first.
};

#endif

unsigned walk_whole_stack(WalkStart start, std::span<void*> frames) {
#ifdef JEHEAP_HAS_STACK_WALK
  if (has_stack_walk()) return walk_stack(start, frames);
#endif
  struct Walk {
    Address start;
    std::span<void*> room;
  } walk = {start.record, frames};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* argument) {
        auto& [own_end, room] = *static_cast<Walk*>(argument);
        // The tracker's own frames come first. A signal's stack may lie anywhere, so later ones are not compared.
        if (_Unwind_GetCFA(context) <= own_end) return _URC_NO_REASON;
        own_end = 0;
        if (room.empty() || _Unwind_GetIP(context) == 0) return _URC_END_OF_STACK;
        room[0] = reinterpret_cast<void*>(_Unwind_GetIP(context));
        room = room.subspan(1);
        return _URC_NO_REASON;
      },
      &walk);
  return static_cast<unsigned>(frames.size() - walk.room.size());
}

[[gnu::noinline]] StackRef take_unusual_stack(WalkStart start, ModuleHistory& history) {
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

StackRef take_current_stack(WalkStart start, ModuleHistory& history) {
#ifdef __x86_64__
  if (const StackRef stack = has_stack_walk() ? LastStack::of_this_thread().take(start.record) : StackRef::none;
      stack != StackRef::none) [[likely]]
    return stack;
#endif
  return take_unusual_stack(start, history);
}

}  // namespace jeheap::detail
