#include "runtime/stack_walk.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <optional>
#include <string_view>

#include "runtime/frame_rules.hpp"

extern "C" void* __libc_stack_end;  // NOLINT(bugprone-reserved-identifier)

namespace jeheap::detail {
namespace {

using Address = std::uintptr_t;

constexpr Address page_size = 4096;

// The kernel copies the mask before it refuses the request.
bool is_readable(Address address) {
  return address >= page_size && syscall(SYS_rt_sigprocmask, -1, address, nullptr, 8) != 0 && errno == EINVAL;
}

// For memory that may not be there, or that another thread may unmap at any moment.
template <typename Value>
std::optional<Value> read_through_kernel(Address address) {
  Value value;
  const iovec to = {&value, sizeof value};
  const iovec from = {reinterpret_cast<void*>(address), sizeof value};
  return process_vm_readv(gettid(), &to, 1, &from, 1, 0) == sizeof value ? std::optional(value) : std::nullopt;
}

// The part of this thread's own stack that has been seen. pthread_getattr_np would tell, but it allocates.
struct OwnStack {
  Address low = 0;
  Address high = 0;

  void extend_to(Address pointer) {
    // A thread's control block is at the top of its stack, and a guard page at the bottom.
    if (high == 0) low = high = gettid() == getpid() ? reinterpret_cast<Address>(__libc_stack_end) : pthread_self();
    if (high - pointer > (64U << 20U)) return;
    while (low > pointer && is_readable((low - 1) / page_size * page_size)) low = (low - 1) / page_size * page_size;
  }
  [[nodiscard]] bool holds(Address word) const { return word >= low && word < high - sizeof word; }
};
[[gnu::tls_model("initial-exec")]] constinit thread_local OwnStack own_stack;

struct Registers {
  Address pc;
  Address rsp;
  Address rbp;  // 0 if unknown
};

class Walk {
 public:
  explicit Walk(Registers start) : now_(start) { own_stack.extend_to(start.rsp); }

  // Moves to the caller, and returns its address, or 0.
  Address step() {
    FrameRules rules;
    const Described described = find_frame_rules(now_.pc - (interrupted_ ? 0 : 1), rules);
    if (described == Described::unreadable || (described == Described::no && !guess(rules))) return 0;

    Address frame = address_of(rules.frame, 0);
    if (rules.frame_indirect) frame = load(frame);
    // A signal handler may have a stack of its own. Otherwise callers lie above, and not far.
    if (!rules.signal && (frame <= now_.rsp || frame - now_.rsp > (guessed_ ? 1U << 20U : 1U << 30U))) return 0;
    const Address caller = load(address_of(rules.return_address, frame));
    now_ = {caller, frame, rules.rbp_saved ? load(address_of(rules.rbp, frame)) : now_.rbp};
    interrupted_ = rules.signal;
    return described == Described::yes || is_plausible(caller) ? caller : 0;
  }

 private:
  [[nodiscard]] Address address_of(Place place, Address frame) const {
    const Address base = place.base == Register::rsp             ? now_.rsp
                         : place.base == Register::rbp           ? now_.rbp
                         : place.base == Register::frame_address ? frame
                                                                 : 0;
    return base == 0 ? 0 : base + static_cast<Address>(place.offset);
  }

  Address load(Address address) {
    if (!own_stack.holds(address)) {
      // A fiber's or a signal handler's stack stays put too, but only the compiler's word shows that this is one.
      if (guessed_ || address % 8 != 0) return read_through_kernel<Address>(address).value_or(0);
      if (address / page_size != readable_page_ && !is_readable(address)) return 0;
      readable_page_ = address / page_size;
    }
    Address word = 0;
    std::memcpy(&word, reinterpret_cast<const void*>(address), sizeof word);
    return word;
  }

  // Generated code keeps a frame pointer, but for CPython 3.12's trampoline, which ends `add rsp, 8; ret`.
  bool guess(FrameRules& rules) {
    guessed_ = true;
    rules.return_address = {Register::frame_address, -8};
    const auto code = read_through_kernel<std::array<char, 7>>(now_.pc - 2);
    if (!code) return false;
    if (std::string_view(code->data(), code->size()) == "\xff\xd1\x48\x83\xc4\x08\xc3") {
      rules.frame = {Register::rsp, 16};
      return true;
    }
    rules.frame = {Register::rbp, 16};
    rules.rbp = {Register::frame_address, -16};
    rules.rbp_saved = true;
    return !interrupted_ && now_.rbp % 8 == 0;
  }

  // A wrong guess must not name a function that was never called. Runtimes make up return addresses for their own
  // code, but one in a compiled function follows a call.
  bool is_plausible(Address caller) {
    const auto before = read_through_kernel<std::array<std::uint8_t, 7>>(caller - 7);
    if (!before || own_stack.holds(caller)) return false;
    if (FrameRules unused; find_frame_rules(caller - 1, unused) == Described::no) return true;
    bool follows_call = (*before)[2] == 0xe8;
    for (std::size_t i = 0; i + 1 < before->size(); ++i)
      follows_call = follows_call || ((*before)[i] == 0xff && ((*before)[i + 1] & 0x38U) == 0x10);
    return follows_call;
  }

  Registers now_;
  Address readable_page_ = ~Address{0};
  bool interrupted_ = false;
  bool guessed_ = false;
};

}  // namespace

[[gnu::noinline]] void walk_stack(void** frames, unsigned* count, unsigned most) {
  const int host_errno = errno;
  // Asking for the frame's address makes the compiler keep a frame pointer here.
  const auto* const frame = static_cast<const Address*>(__builtin_frame_address(0));
  Walk walk({.pc = frame[1], .rsp = reinterpret_cast<Address>(frame + 2), .rbp = frame[0]});
  *count = 0;
  for (Address address = frame[1]; address != 0 && *count < most; address = walk.step())
    frames[(*count)++] = reinterpret_cast<void*>(address);
  errno = host_errno;
}

}  // namespace jeheap::detail
