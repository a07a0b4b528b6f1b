#include "preload/system_call_filter.hpp"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>

#include "preload/system_calls.hpp"

namespace jeheap::detail {
namespace {

#if defined(__x86_64__)
constexpr std::uint32_t own_architecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr std::uint32_t own_architecture = AUDIT_ARCH_AARCH64;
#else
constexpr std::uint32_t own_architecture = 0;  // Every real filter refuses this, so the guest always leaves.
#endif

// The calls of the guest that a program which only allocates and prints would not make.
constexpr std::array guest_calls = {
    SYS_clone,        clone3_call, close_range_call,   SYS_connect,        SYS_dup,        SYS_faccessat,
    SYS_ftruncate,    SYS_futex,   SYS_getpid,         SYS_getppid,        SYS_gettid,     SYS_getuid,
    SYS_memfd_create, SYS_openat,  SYS_prctl,          SYS_pread64,        SYS_prlimit64,  SYS_process_vm_readv,
    SYS_pwrite64,     SYS_recvmsg, SYS_rt_sigaction,   SYS_sendmsg,        SYS_setsockopt, SYS_socket,
    SYS_tgkill,       SYS_uname,   SYS_rt_sigprocmask, SYS_rt_sigtimedwait};
/// Only a filter that lists what is forbidden allows a call that does not exist.
constexpr std::uint32_t unlisted_call = 1000;

/// Follows every path that a call could take through the filter, whatever its arguments, and returns whether `accepts`
/// holds for each action at their ends. Jumps only go forward, so one pass is enough.
template <typename Accepts>
bool always_ends_in(std::span<const sock_filter> program, std::uint32_t call, Accepts accepts) {
  enum Holds : std::uint8_t { number, architecture, anything };
  std::array<std::bitset<BPF_MAXINSNS>, 3> reached;
  reached[anything][0] = true;
  for (std::size_t at = 0; at < program.size(); ++at) {
    for (const Holds held : {number, architecture, anything}) {
      if (!reached[held][at]) continue;
      const sock_filter& step = program[at];
      const auto go = [&](std::size_t skipped, Holds now) {
        if (at + 1 + skipped < program.size()) reached[now][at + 1 + skipped] = true;
      };
      if (BPF_CLASS(step.code) == BPF_RET) {
        if (BPF_RVAL(step.code) != BPF_K || !accepts(step.k & SECCOMP_RET_ACTION_FULL)) return false;
      } else if (step.code == (BPF_LD | BPF_W | BPF_ABS)) {
        go(0, step.k == offsetof(seccomp_data, nr)     ? number
              : step.k == offsetof(seccomp_data, arch) ? architecture
                                                       : anything);
      } else if (BPF_CLASS(step.code) != BPF_JMP) {
        go(0, anything);
      } else if (BPF_OP(step.code) == BPF_JA) {
        go(step.k, held);
      } else {
        const std::uint32_t value = held == number ? call : own_architecture;
        const bool known = held != anything && BPF_SRC(step.code) == BPF_K;
        const unsigned test = BPF_OP(step.code);
        const bool passes = test == BPF_JEQ   ? value == step.k
                            : test == BPF_JGT ? value > step.k
                            : test == BPF_JGE ? value >= step.k
                                              : (value & step.k) != 0;
        if (!known || passes) go(step.jt, held);
        if (!known || !passes) go(step.jf, held);
      }
    }
  }
  return true;
}

[[gnu::noinline]] bool is_confining(const sock_fprog* filter) {
  // Libraries pass no filter to learn whether the kernel has seccomp.
  if (filter == nullptr || filter->filter == nullptr || filter->len > BPF_MAXINSNS) return false;
  const std::span<const sock_filter> program(filter->filter, filter->len);
  const auto allows = [](std::uint32_t action) { return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG; };
  const auto spares = [&](std::uint32_t action) { return allows(action) || action == SECCOMP_RET_ERRNO; };
  return !always_ends_in(program, unlisted_call, allows) || !std::ranges::all_of(guest_calls, [&](long call) {
    return always_ends_in(program, static_cast<std::uint32_t>(call), spares);
  });
}

}  // namespace

bool confines_guest(long call, std::span<const long> arguments) {
  const bool by_prctl = call == SYS_prctl && static_cast<int>(arguments[0]) == PR_SET_SECCOMP;
  if (!by_prctl && call != SYS_seccomp) return false;
  const auto mode = static_cast<unsigned>(arguments[by_prctl ? 1 : 0]);
  // Strict mode takes no flags, and libseccomp passes one to see it refused.
  if (mode == (by_prctl ? SECCOMP_MODE_STRICT : SECCOMP_SET_MODE_STRICT))
    return by_prctl || static_cast<unsigned>(arguments[1]) == 0;
  return mode == (by_prctl ? SECCOMP_MODE_FILTER : SECCOMP_SET_MODE_FILTER) &&
         is_confining(reinterpret_cast<const sock_fprog*>(arguments[2]));
}

}  // namespace jeheap::detail
