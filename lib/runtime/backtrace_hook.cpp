#include "runtime/backtrace_hook.hpp"

#include <algorithm>
#include "base/fail.hpp"
#include "model/label_marks.hpp"
#include "runtime/label_table.hpp"
#include "runtime/module_history.hpp"
#include "runtime/stack_walk.hpp"

namespace jeheap::detail {
namespace {

constexpr const char* hook_setting = "experimental.hooks.prof_backtrace";

}  // namespace

void take_stack(void** frames, unsigned* count, unsigned most) {
  if (has_stack_walk() && own_state.walks.load(std::memory_order_relaxed)) {
#ifdef JEHEAP_HAS_STACK_WALK
    *count = walk_stack(this_frame(), {frames, most}, own_state.frame_namer);
#endif
  } else {
    own_state.original_hook.load()(frames, count, most);
    // Readers know jemalloc's frames, but would take this function's for the program's.
    void** const end = frames + *count;
    if (void** const caller = std::find(frames, end, __builtin_return_address(0)); caller != end)
      *count = static_cast<unsigned>(std::copy(caller, end, frames) - frames);
  }
  const std::uint32_t labels = own_thread_labels;
  const unsigned room = labels != 0 ? most - 1 : most;
  *count = std::min(*count, room);
  note_modules(own_module_history, frames, count, room);
  if (labels != 0) frames[(*count)++] = reinterpret_cast<void*>(first_label_mark + labels);
  if (const ExactTracker* const tracker = own_state.tracker) tracker->note_sample();
}

bool watch_stacks(const Jemalloc& jemalloc) {
  SharedState& shared = shared_state();
  const std::optional<StackEdit> current = jemalloc.read<StackEdit>(hook_setting);
  if (!current) return false;
  // Only the first is kept. A later one may be the host's, which calls ours, and the two would then never return.
  StackEdit none = nullptr;
  shared.original_hook.compare_exchange_strong(none, *current);
  return jemalloc.write(hook_setting, shared.backtrace_hook) == 0;
}

bool install_backtrace_hook(const Jemalloc& jemalloc) {
  if (!watch_stacks(jemalloc)) return false;
  return shared_state().walks = true;
}

void require_backtrace_hook(const Jemalloc& jemalloc) {
  if (install_backtrace_hook(jemalloc)) return;
  fail(ErrorCode::unsupported, "jemalloc {} has no backtrace hook. Use 5.3 or later.", jemalloc.version());
}

bool uses_own_walker(const Jemalloc& jemalloc) {
  return has_stack_walk() && shared_state().walks &&
         jemalloc.read<StackEdit>(hook_setting) == shared_state().backtrace_hook;
}

}  // namespace jeheap::detail
