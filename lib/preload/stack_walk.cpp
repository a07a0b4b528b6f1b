#include "preload/stack_walk.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <optional>
#include <string_view>

#include "preload/frame_rules.hpp"

namespace jeheap::detail {
namespace {

using Address = std::uintptr_t;

// Reads memory that may not be there.
class CheckedReader {
 public:
  explicit CheckedReader(Address known) : page_(known / page_size) {}

  template <typename Value>
  std::optional<Value> read(Address address) {
    if (!is_readable(address) || !is_readable(address + sizeof(Value) - 1)) return std::nullopt;
    Value value;
    std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
    return value;
  }

 private:
  static constexpr Address page_size = 4096;

  // The kernel copies the mask before it refuses the request. Unlike process_vm_readv, no sandbox forbids this call.
  bool is_readable(Address address) {
    const Address page = address / page_size;
    if (page == 0) return false;
    if (page != page_ && (syscall(SYS_rt_sigprocmask, -1, page * page_size, nullptr, 8) == 0 || errno != EINVAL))
      return false;
    page_ = page;
    return true;
  }

  Address page_;
};

struct Registers {
  Address pc;
  Address rsp;
  Address rbp;  // 0 if unknown
};

class Walk {
 public:
  explicit Walk(Registers start) : now_(start), stack_(start.rsp), code_(start.pc) {}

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

  Address load(Address address) { return stack_.read<Address>(address).value_or(0); }

  // Generated code keeps a frame pointer, but for CPython 3.12's trampoline, which ends `add rsp, 8; ret`.
  bool guess(FrameRules& rules) {
    guessed_ = true;
    rules.return_address = {Register::frame_address, -8};
    const auto code = code_.read<std::array<char, 7>>(now_.pc - 2);
    if (code && std::string_view(code->data(), code->size()) == "\xff\xd1\x48\x83\xc4\x08\xc3") {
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
    const auto before = code_.read<std::array<std::uint8_t, 7>>(caller - 7);
    if (!before || (caller >= now_.rsp && caller - now_.rsp < (1U << 20U))) return false;
    if (FrameRules unused; find_frame_rules(caller - 1, unused) == Described::no) return true;
    bool follows_call = (*before)[2] == 0xe8;
    for (std::size_t i = 0; i + 1 < before->size(); ++i)
      follows_call = follows_call || ((*before)[i] == 0xff && ((*before)[i + 1] & 0x38U) == 0x10);
    return follows_call;
  }

  Registers now_;
  CheckedReader stack_;
  CheckedReader code_;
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
