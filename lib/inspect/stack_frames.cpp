#include "inspect/stack_frames.hpp"

#include <elfutils/libdwfl.h>
#include <elfutils/version.h>

#include "base/transformed.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t most_unwound_frames = 512;

// An older libdw cannot say, so no frame is found and the holder is a stack of unknown functions.
#if _ELFUTILS_PREREQ(0, 188)
constexpr auto read_frame_register = dwfl_frame_reg;
#else
int read_frame_register(Dwfl_Frame* /*state*/, unsigned /*number*/, Dwarf_Word* /*value*/) { return -1; }
#endif

}  // namespace

StackFrames::~StackFrames() { dwfl_end(session_); }

void StackFrames::attach() {
  // The tables for unwinding are in the modules themselves, so no other file is looked for.
  static constexpr Dwfl_Callbacks files = {.find_elf = [](auto...) { return -1; },
                                           .find_debuginfo = [](auto...) { return -1; },
                                           .section_address = nullptr,
                                           .debuginfo_path = nullptr};
  static constexpr Dwfl_Thread_Callbacks process = {
      .next_thread = [](Dwfl*, void*, void**) { return pid_t{0}; },
      .get_thread = [](Dwfl*, pid_t, void* self, void** thread) { return *thread = self, true; },
      .memory_read =
          [](Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* self) {
            const auto& frames = *static_cast<const StackFrames*>(self);
            const HeapScan::Thread& thread = *frames.current_;
            const std::uint64_t offset = address - thread.state.stack_pointer;
            // A return address may be signed in its upper bits, which libdw does not take off.
            *word = field_at(thread.stack, offset) & frames.processor_.pointer_mask;
            return offset < thread.stack.size();
          },
      .set_initial_registers =
          [](Dwfl_Thread* thread, void* self) {
            const auto& frames = *static_cast<const StackFrames*>(self);
            const Processor& processor = frames.processor_;
            const std::vector<std::uint64_t>& registers = frames.current_->state.registers;
            const std::vector<Dwarf_Word> values = transformed(
                processor.dwarf_places, [&](std::size_t place) { return registers[place] & processor.pointer_mask; });
            dwfl_thread_state_register_pc(thread, registers[processor.program_counter]);
            return dwfl_thread_state_registers(thread, 0, static_cast<unsigned>(values.size()), values.data());
          },
      .detach = nullptr,
      .thread_detach = nullptr};
  session_ = dwfl_begin(&files);
  for (const TargetModule& module : modules_) {
    if (!module.file().empty())
      dwfl_report_elf(session_, module.path.c_str(), module.file().c_str(), -1, module.bias, true);
  }
  dwfl_report_end(session_, nullptr, nullptr);
  dwfl_attach_state(session_, nullptr, 1, &process, this);
}

const std::vector<StackFrames::Frame>& StackFrames::frames_of(std::size_t thread) {
  const auto [known, added] = frames_.try_emplace(thread);
  if (!added) return known->second;
  if (session_ == nullptr) attach();
  current_ = &threads_[thread];
  struct Walk {
    const Processor& processor;
    std::vector<Frame>& frames;
  } walk = {processor_, known->second};
  const auto take_frame = [](Dwfl_Frame* state, void* result) -> int {
    const auto& [processor, frames] = *static_cast<const Walk*>(result);
    // A register that the tables do not mention is as it was in the frame before.
    Frame frame = frames.empty() ? Frame() : frames.back();
    frame.kept_registers.resize(processor.dwarf_kept_registers.size());
    bool is_running = false;
    if (!dwfl_frame_pc(state, &frame.code, &is_running) ||
        read_frame_register(state, processor.dwarf_stack_pointer, &frame.stack_pointer) != 0)
      return DWARF_CB_ABORT;
    for (std::size_t i = 0; i < frame.kept_registers.size(); ++i)
      read_frame_register(state, processor.dwarf_kept_registers[i], &frame.kept_registers[i]);
    if (!is_running) --frame.code;
    frames.push_back(frame);
    return frames.size() < most_unwound_frames ? DWARF_CB_OK : DWARF_CB_ABORT;
  };
  dwfl_getthread_frames(session_, 1, take_frame, &walk);
  return known->second;
}

std::vector<std::uint64_t> StackFrames::functions_with(std::size_t thread, std::uint64_t place, Range object) {
  const std::vector<Frame>& frames = frames_of(thread);
  // A function saves its callers' registers in its own frame. Such a pointer is that of the outermost which has it.
  const auto has_in_register = [&](const Frame& frame) {
    return std::ranges::any_of(frame.kept_registers, [&](std::uint64_t value) { return object.holds(value); });
  };
  auto after = std::find_if(frames.rbegin(), frames.rend(), has_in_register).base();
  if (after == frames.begin()) {
    after = std::ranges::upper_bound(frames, place, {}, &Frame::stack_pointer);
    if (after == frames.end()) return {};
  }
  return transformed(std::span(after == frames.begin() ? after : after - 1, frames.end()), &Frame::code);
}

}  // namespace jeheap::detail
