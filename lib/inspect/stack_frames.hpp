#pragma once

#include "inspect/heap_scan.hpp"

struct Dwfl;

namespace jeheap::detail {

/// Unwinds the stacks that a scan has copied, to tell whose frame a pointer is in. The references must outlive it.
class StackFrames : Pinned {
 public:
  StackFrames(const OpenedProcess& process, const std::vector<HeapScan::Thread>& threads)
      : processor_(*process.target->processor), modules_(process.modules), threads_(threads) {}
  ~StackFrames();

  /// An address in the code of the function that points to the object, and then in each of its callers; nothing if that
  /// cannot be told. `place` is where the pointer is on the stack, or 0 if it is in a register.
  std::vector<std::uint64_t> functions_with(std::size_t thread, std::uint64_t place, Range object);

  /// Whether the place is in one of the thread's frames.
  bool is_in_frames(std::size_t thread, std::uint64_t place) {
    const std::vector<Frame>& frames = frames_of(thread);
    return !frames.empty() && Range{frames.front().stack_pointer, frames.back().stack_pointer}.holds(place);
  }

 private:
  struct Frame {
    std::uint64_t code = 0;
    std::uint64_t stack_pointer = 0;
    std::vector<std::uint64_t> kept_registers;  ///< Those that a call leaves as they were.
  };

  void attach();
  const std::vector<Frame>& frames_of(std::size_t thread);

  const Processor& processor_;
  const TargetModules& modules_;
  const std::vector<HeapScan::Thread>& threads_;
  const HeapScan::Thread* current_ = nullptr;
  Dwfl* session_ = nullptr;
  std::map<std::size_t, std::vector<Frame>> frames_;
};

}  // namespace jeheap::detail
