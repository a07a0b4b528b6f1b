#include "testing/search/stopped_thread.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace jeheap::detail {
namespace {

[[maybe_unused]] bool has_signal_waiting(const ucontext_t& context) {
  std::uint64_t pending = 0;
  syscall(SYS_rt_sigpending, &pending, sizeof pending);
  return (pending & ~read_word(reinterpret_cast<Address>(&context.uc_sigmask))) != 0;
}

}  // namespace

#if defined(__x86_64__)

StoppedState state_of_stopped(const ucontext_t& context) {
  constexpr Address red_zone = 128;
  constexpr Address vector_state_size = 2688;
  const mcontext_t& machine = context.uc_mcontext;
  const std::span registers(reinterpret_cast<const Address*>(machine.gregs), REG_RIP);
  const auto stack_pointer = static_cast<Address>(machine.gregs[REG_RSP]);
  // A system call leaves its return address in rcx. Only a thread that is not in one can have anything of use in its
  // vector registers, or in the 128 bytes below its stack pointer. The signal's frame has both, above the context.
  if (static_cast<Address>(machine.gregs[REG_RCX] - machine.gregs[REG_RIP]) <= 2) return {registers, {}, stack_pointer};
  const auto vectors = reinterpret_cast<Address>(machine.fpregs);
  return {
      registers,
      Range{vectors, vectors + vector_state_size}.within({0, vectors < stack_pointer ? stack_pointer : ~Address{0}}),
      stack_pointer - red_zone};
}

void repeat_interrupted_wait(ucontext_t& context, const WaitingPlace& place) {
  constexpr std::array waits = {
      SYS_poll,      SYS_ppoll,           SYS_select,  SYS_pselect6,      SYS_epoll_wait,      SYS_epoll_pwait,
      SYS_nanosleep, SYS_clock_nanosleep, SYS_pause,   SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_futex,
      SYS_read,      SYS_recvfrom,        SYS_recvmsg, SYS_accept,        SYS_accept4};
  constexpr greg_t call_size = 2;
  auto& registers = context.uc_mcontext.gregs;
  if (registers[REG_RAX] != -EINTR || static_cast<Address>(registers[REG_RIP]) != place.return_address ||
      static_cast<Address>(registers[REG_RSP]) != place.stack_pointer ||
      std::ranges::count(waits, static_cast<int>(place.system_call)) == 0 || has_signal_waiting(context))
    return;
  registers[REG_RAX] = static_cast<greg_t>(place.system_call);
  registers[REG_RIP] -= call_size;
}

#elif defined(__aarch64__)

constexpr std::uint32_t system_call_instruction = 0xd4000001;

StoppedState state_of_stopped(const ucontext_t& context) {
  const mcontext_t& machine = context.uc_mcontext;
  const std::span registers(reinterpret_cast<const Address*>(machine.regs), std::size(machine.regs));
  // The first of the kernel's records has the 32 vector registers, after a header of the size of one.
  constexpr Address vector_size = 16;
  const Address vectors = reinterpret_cast<Address>(machine.__reserved) + vector_size;
  // A thread in a system call is at its instruction or just after it, and can then use only v8 to v15.
  const auto code = read_through_kernel<std::array<std::uint32_t, 2> >(machine.pc - sizeof system_call_instruction);
  const bool is_in_call = code && std::ranges::count(*code, system_call_instruction) != 0;
  return {registers,
          is_in_call ? Range{vectors + 8 * vector_size, vectors + 16 * vector_size}
                     : Range{vectors, vectors + 32 * vector_size},
          machine.sp};
}

// The result has replaced the first argument, so that comes from the look at the thread just before the signal. It is
// stale if the thread has since made the same call with only that argument changed. That is likely for a read or a
// futex, so those are not repeated.
void repeat_interrupted_wait(ucontext_t& context, const WaitingPlace& place) {
  constexpr std::array waits = {SYS_ppoll,           SYS_pselect6,      SYS_epoll_pwait,    SYS_nanosleep,
                                SYS_clock_nanosleep, SYS_rt_sigsuspend, SYS_rt_sigtimedwait};
  mcontext_t& machine = context.uc_mcontext;
  if (static_cast<long>(machine.regs[0]) != -EINTR || machine.pc != place.return_address ||
      machine.sp != place.stack_pointer || machine.regs[8] != place.system_call ||
      !std::equal(place.arguments.begin() + 1, place.arguments.end(), &machine.regs[1]) ||
      std::ranges::count(waits, static_cast<int>(place.system_call)) == 0 || has_signal_waiting(context))
    return;
  machine.regs[0] = place.arguments[0];
  machine.pc -= sizeof system_call_instruction;
}

#else

// A search is refused on other processors before it stops any thread.
StoppedState state_of_stopped(const ucontext_t& /*context*/) { return {}; }
void repeat_interrupted_wait(ucontext_t& /*context*/, const WaitingPlace& /*place*/) {}

#endif

}  // namespace jeheap::detail
