#include "runtime/stack_walk.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "base/hash.hpp"
#include "runtime/rule_cache.hpp"

#ifdef JEHEAP_HAS_STACK_WALK

#include "runtime/machine_code.hpp"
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
  WalkStart start;  ///< Zero if it holds no walk.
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
  /// The walk notes its slots in `memo`.
  Walk(WalkStart start, Memo* memo)
      : memo_(memo),
        stack_pointer_(start.callers_stack_pointer()),
        frame_pointer_{start.record, read_word(start.record)} {
    pc_ = without_signature(depend_on({start.record + sizeof(Address), read_word(start.record + sizeof(Address))}));
  }

  [[nodiscard]] Address pc() const { return pc_; }
  [[nodiscard]] Address frame_pointer() const { return frame_pointer_.value; }
  [[nodiscard]] bool left_generated_code() const { return left_generated_code_; }

  /// Whether the same slots would always give the same frames.
  [[nodiscard]] bool is_repeatable() const { return memo_ != nullptr; }

  /// Moves to the caller, and returns its address, or 0 at the end.
  Address step() {
    auto [rules, described, permanent] = rules_at(pc_ - (interrupted_ ? 0 : 1));
    if (!signal_frames_are_described && rules.signal) described = Described::no;
    if (described != Described::yes || !permanent) memo_ = nullptr;
    const bool after_guess = std::exchange(left_generated_code_, described == Described::no);
    if (described == Described::unreadable || (described == Described::no && !guess(rules))) return 0;
    const bool lost_stack_pointer =
        !frame_pointer_ends_frame && after_guess && rules.frame.base == Register::stack_pointer;
    if (lost_stack_pointer && !rebase_on_frame_pointer(rules)) return 0;
    Address frame = address_of(rules.frame, 0);
    if (rules.frame_indirect) frame = depend_on(load(frame));
    // A signal handler may have a stack of its own. Otherwise callers lie above, and not far.
    const Address largest_frame = guessed_ ? 1U << 20U : 1U << 30U;
    const bool is_leaf = rules.return_address.base == Register::return_address;
    if (!rules.signal && !is_leaf && (frame <= stack_pointer_ || frame - stack_pointer_ > largest_frame)) return 0;
    const Address return_slot = address_of(rules.return_address, frame);
    pc_ = without_signature(is_leaf ? link_register_ : depend_on(load(return_slot)));
    // A signal's frame has the link register, the stack pointer and the interrupted instruction, in that order.
    link_register_ = !signal_frames_are_described && rules.signal ? load(return_slot - 2 * sizeof(Address)).value : 0;
    if (rules.frame_pointer_saved) frame_pointer_ = load(address_of(rules.frame_pointer, frame));
    stack_pointer_ = frame;
    interrupted_ = rules.signal;
    return !(left_generated_code_ || lost_stack_pointer) || is_plausible(pc_) ? pc_ : 0;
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
    // Many functions keep their own data in that register, so a saved one matters only once a frame is found by it.
    const Address base = place.base == Register::stack_pointer   ? stack_pointer_
                         : place.base == Register::frame_pointer ? depend_on(frame_pointer_)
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

  bool guess(FrameRules& rules) {
    const std::optional<FrameRules> guessed = guess_rules(pc_);
    if (!guessed) return false;
    rules = *guessed;
    left_generated_code_ = !rules.signal;
    guessed_ = guessed_ || left_generated_code_;
    return rules.frame.base != Register::frame_pointer ||
           (!interrupted_ && frame_pointer_.value % sizeof(Address) == 0);
  }

  /// A function that stores its caller's frame pointer just before its return address points its own at that pair.
  static bool rebase_on_frame_pointer(FrameRules& rules) {
    rules.frame = {Register::frame_pointer, -rules.frame_pointer.offset};
    return rules.frame_pointer_saved && rules.frame_pointer.base == Register::frame_address &&
           rules.return_address.offset == rules.frame_pointer.offset + 8;
  }

  /// A wrong guess must not name a function that was never called. Runtimes make up return addresses for their own
  /// code, but one in a compiled function follows a call.
  static bool is_plausible(Address caller) {
    const std::optional<bool> after_call = follows_call(caller);
    return after_call && !own_stack.holds(caller) && (*after_call || rules_at(caller - 1).described == Described::no);
  }

  Memo* memo_;
  Address pc_;
  Address stack_pointer_;
  Slot frame_pointer_;         ///< With the slot that it was read from.
  Address link_register_ = 0;  ///< It is known only where a signal interrupted a function.
  Address readable_page_ = ~Address{0};
  bool interrupted_ = false;
  bool guessed_ = false;
  bool left_generated_code_ = false;
};

unsigned walk_afresh(WalkStart start, std::span<void*> frames, Memo* memo, GeneratedFrameNamer namer) {
  const int host_errno = errno;
  own_stack.extend_to(start.record);
  if (memo != nullptr) {
    memo->start = {};
    memo->slot_count = 0;
  }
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

unsigned walk_stack(WalkStart start, std::span<void*> frames, GeneratedFrameNamer namer) {
  Memo& memo = memos[hash_to_bits(start.record, memo_bits)];
  if (memo.in_use.exchange(true, std::memory_order_acquire)) return walk_afresh(start, frames, nullptr, namer);
  unsigned count = memo.frame_count;
  if (memo.start == start && memo.room == frames.size() && memo.still_holds())
    std::copy_n(memo.frames.begin(), count, frames.begin());
  else
    count = walk_afresh(start, frames, &memo, namer);
  memo.in_use.store(false, std::memory_order_release);
  return count;
}

}  // namespace jeheap::detail

#endif
