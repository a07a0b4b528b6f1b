#pragma once

#include "base/range.hpp"
#include "testing/search/other_threads.hpp"

// What a signal's context says of the thread that it stopped, on x86-64 and aarch64. None of this allocates.
namespace jeheap::detail {

/// Where it may have pointers, apart from its thread-local storage.
struct StoppedState {
  std::span<const Address> registers;
  Range vector_registers;
  Address lowest_in_use = 0;  ///< Of its stack.
};

StoppedState state_of_stopped(const ucontext_t& context);

/// Has the thread make its wait again, if the signal ended the one that `place` describes. The wait is left to fail if
/// one of the program's own signals has come meanwhile, as that is how it hears of those.
void repeat_interrupted_wait(ucontext_t& context, const WaitingPlace& place);

}  // namespace jeheap::detail
