#include "testing/search/caller.hpp"

#include <unwind.h>

#include <algorithm>

namespace jeheap::detail {

OpenFrames OpenFrames::here() {
  OpenFrames path;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* frames) {
        Frame frame{_Unwind_GetIP(context), {_Unwind_GetCFA(context)}};
        std::ranges::transform(kept_register_numbers, frame.state.registers.begin(),
                               [&](int number) { return _Unwind_GetGR(context, number); });
        static_cast<std::vector<Frame>*>(frames)->push_back(frame);
        return _URC_NO_REASON;
      },
      &path.frames_);
  return path;
}

CallerState OpenFrames::caller_at(const void* return_address) const {
  const auto found = std::ranges::find(frames_, reinterpret_cast<Address>(return_address), &Frame::address);
  return (found != frames_.end() ? *found : frames_.at(0)).state;
}

CallerState OpenFrames::caller_since(const OpenFrames& earlier, const void* return_address) const {
  const auto is_same = [](const Frame& one, const Frame& other) {
    return one.address == other.address && one.state.stack_pointer == other.state.stack_pointer;
  };
  // The first frame that differs has the same caller, and so is the same call of its function, further on.
  const auto differing =
      std::mismatch(frames_.rbegin(), frames_.rend(), earlier.frames_.rbegin(), earlier.frames_.rend(), is_same).first;
  return differing == frames_.rbegin() || differing == frames_.rend() ? caller_at(return_address) : differing->state;
}

OpenFrames& OpenFrames::without_registers() {
  for (Frame& frame : frames_) frame.state.registers = {};
  return *this;
}

}  // namespace jeheap::detail
