#include "runtime/stack_walk.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#include "base/hash.hpp"
#include "runtime/rule_cache.hpp"

#ifdef JEHEAP_HAS_STACK_WALK

#include <utility>
#include "runtime/stack_memory.hpp"

namespace jeheap::detail {
namespace {

// Any other model of thread-local storage may allocate at its first use, and this is used inside malloc.
[[gnu::tls_model("initial-exec")]] constinit thread_local OwnStack own_stack;

/// A word on the stack.
struct Slot {
  Address address;
  Address value;
};

/// A finished walk, with the stack slots that decided it. A loop that allocates has the same stack each time, and
/// comparing those slots costs far less than walking again.
struct alignas(64) Memo {
  std::atomic<bool> in_use;
  Address start;  ///< 0 if it holds no walk.
  std::size_t room;
  unsigned slot_count;
  unsigned frame_count;
  std::array<void*, 128> frames;
  std::array<Slot, 256> slots;  ///< A frame has at most two, unless it is a signal's or is realigned.

  [[nodiscard]] bool still_holds() const {
    return std::all_of(slots.begin(), slots.begin() + slot_count, [stack = own_stack](Slot slot) {
      return stack.holds(slot.address) && read_word(slot.address) == slot.value;
    });
  }
};

// They are found by where the walk starts, which differs between threads and between depths.
constexpr unsigned memo_bits = 6;
constinit std::array<Memo, 1U << memo_bits> memos = {};

class Walk {
 public:
  /// `start` is the address of a saved rbp, which the return address follows. The walk notes its slots in `memo`.
  Walk(Address start, Memo* memo) : memo_(memo), rsp_(start + 2 * sizeof(Address)), rbp_{start, read_word(start)} {
    pc_ = depend_on({start + sizeof(Address), read_word(start + sizeof(Address))});
  }

  [[nodiscard]] Address pc() const { return pc_; }
  [[nodiscard]] Address frame_pointer() const { return rbp_.value; }
  [[nodiscard]] bool left_generated_code() const { return left_generated_code_; }

  /// Whether the same slots would always give the same frames.
  [[nodiscard]] bool is_repeatable() const { return memo_ != nullptr; }

  /// Moves to the caller, and returns its address, or 0 at the end.
  Address step() {
    auto [rules, described, permanent] = rules_at(pc_ - (interrupted_ ? 0 : 1));
    left_generated_code_ = described == Described::no;
    if (described != Described::yes || !permanent) memo_ = nullptr;
    if (described == Described::unreadable || (described == Described::no && !guess(rules))) return 0;
    Address frame = address_of(rules.frame, 0);
    if (rules.frame_indirect) frame = depend_on(load(frame));
    // A signal handler may have a stack of its own. Otherwise callers lie above, and not far.
    const Address largest_frame = guessed_ ? 1U << 20U : 1U << 30U;
    if (!rules.signal && (frame <= rsp_ || frame - rsp_ > largest_frame)) return 0;
    pc_ = depend_on(load(address_of(rules.return_address, frame)));
    if (rules.rbp_saved) rbp_ = load(address_of(rules.rbp, frame));
    rsp_ = frame;
    interrupted_ = rules.signal;
    return described == Described::yes || is_plausible(pc_) ? pc_ : 0;
  }

 private:
  Address depend_on(Slot slot) {
    if (memo_ == nullptr || slot.address == 0) return slot.value;
    if (memo_->slot_count == memo_->slots.size())
      memo_ = nullptr;
    else
      memo_->slots[memo_->slot_count++] = slot;
    return slot.value;
  }

  /// Returns 0 if the place is unknown.
  Address address_of(FramePlace place, Address frame) {
    // Most functions use rbp for their own data, so a saved one matters only once a frame is found through it.
    const Address base = place.base == Register::rsp             ? rsp_
                         : place.base == Register::rbp           ? depend_on(rbp_)
                         : place.base == Register::frame_address ? frame
                                                                 : 0;
    return base == 0 ? 0 : base + static_cast<Address>(place.offset);
  }

  /// The value is 0 if it cannot be read.
  Slot load(Address address) {
    if (address == 0) return {};
    if (own_stack.holds(address)) return {address, read_word(address)};
    memo_ = nullptr;
    // A fiber's or a signal handler's stack stays mapped too, but only the compiler's word shows that this is one.
    if (guessed_ || address % sizeof address != 0) return {address, read_through_kernel<Address>(address).value_or(0)};
    if (address / page_size != readable_page_ && !is_readable(address)) return {};
    readable_page_ = address / page_size;
    return {address, read_word(address)};
  }

  /// Generated code has no rules, but keeps a frame pointer. CPython 3.12's trampoline does not, and is known by the
  /// instructions around its return address: `call *%rcx; add $8, %rsp; ret`.
  bool guess(FrameRules& rules) {
    constexpr std::string_view trampoline = "\xff\xd1\x48\x83\xc4\x08\xc3";
    constexpr Address its_call_size = 2;
    guessed_ = true;
    rules.return_address = {Register::frame_address, -8};
    const auto code = read_through_kernel<std::array<char, trampoline.size()>>(pc_ - its_call_size);
    if (!code) return false;
    if (std::ranges::equal(*code, trampoline)) {
      rules.frame = {Register::rsp, 16};
      return true;
    }
    rules.frame = {Register::rbp, 16};
    rules.rbp = {Register::frame_address, -16};
    rules.rbp_saved = true;
    return !interrupted_ && rbp_.value % sizeof(Address) == 0;
  }

  /// A wrong guess must not name a function that was never called. Runtimes make up return addresses for their own
  /// code, but one in a compiled function follows a call.
  static bool is_plausible(Address caller) {
    // A direct call is E8 and a 32-bit distance. An indirect one is FF, a byte with 2 in bits 3 to 5, and up to 5 more.
    constexpr std::size_t longest_call = 7;
    constexpr std::size_t direct_call_size = 5;
    const auto before = read_through_kernel<std::array<std::uint8_t, longest_call>>(caller - longest_call);
    if (!before || own_stack.holds(caller)) return false;
    if (rules_at(caller - 1).described == Described::no) return true;
    const auto starts_indirect_call = [](unsigned first, unsigned next) {
      return first == 0xff && (next >> 3U & 7U) == 2;
    };
    return (*before)[longest_call - direct_call_size] == 0xe8 ||
           std::ranges::adjacent_find(*before, starts_indirect_call) != before->end();
  }

  Memo* memo_;
  Address pc_;
  Address rsp_;
  Slot rbp_;  ///< With the slot that it was read from.
  Address readable_page_ = ~Address{0};
  bool interrupted_ = false;
  bool guessed_ = false;
  bool left_generated_code_ = false;
};

unsigned walk_afresh(Address start, std::span<void*> frames, Memo* memo, GeneratedFrameNamer namer) {
  const int host_errno = errno;
  own_stack.extend_to(start);
  if (memo != nullptr) memo->start = memo->slot_count = 0;
  Walk walk(start, memo);
  unsigned count = 0;
  for (Address address = walk.pc(); address != 0 && count < frames.size();) {
    const Address frame_pointer = walk.frame_pointer();
    const Address caller = walk.step();
    if (namer != nullptr && walk.left_generated_code()) address = namer(address, frame_pointer);
    frames[count++] = reinterpret_cast<void*>(std::exchange(address, caller));
  }
  if (walk.is_repeatable() && count <= memo->frames.size()) {
    memo->start = start;
    memo->room = frames.size();
    memo->frame_count = count;
    std::copy_n(frames.begin(), count, memo->frames.begin());
  }
  errno = host_errno;
  return count;
}

}  // namespace

unsigned walk_stack(const void* start, std::span<void*> frames, GeneratedFrameNamer namer) {
  const auto address = reinterpret_cast<Address>(start);
  Memo& memo = memos[hash_to_bits(address, memo_bits)];
  if (memo.in_use.exchange(true, std::memory_order_acquire)) return walk_afresh(address, frames, nullptr, namer);
  unsigned count = memo.frame_count;
  if (memo.start == address && memo.room == frames.size() && memo.still_holds())
    std::copy_n(memo.frames.begin(), count, frames.begin());
  else
    count = walk_afresh(address, frames, &memo, namer);
  memo.in_use.store(false, std::memory_order_release);
  return count;
}

}  // namespace jeheap::detail

#endif
