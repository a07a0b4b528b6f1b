#include "runtime/backtrace_hook.hpp"

#include <algorithm>
#include "base/fail.hpp"
#include "runtime/module_history.hpp"
#include "runtime/stack_walk.hpp"

namespace jeheap::detail {
namespace {

constexpr const char* hook_setting = "experimental.hooks.prof_backtrace";
/// How many frames a stack may gain when a marker gives back its true form. It is jemalloc's default depth.
constexpr unsigned room_to_unmark = 128;

}  // namespace

void take_stack(void** frames, unsigned* count, unsigned most) {
  if (has_stack_walk && own_state.walks.load(std::memory_order_relaxed)) {
#ifdef JEHEAP_HAS_STACK_WALK
    *count = walk_stack(__builtin_frame_address(0), {frames, most}, own_state.frame_namer);
#endif
  } else {
    own_state.original_hook.load()(frames, count, most);
    // Readers know jemalloc's frames, but would take this function's for the program's.
    void** const end = frames + *count;
    if (void** const caller = std::find(frames, end, __builtin_return_address(0)); caller != end)
      *count = static_cast<unsigned>(std::copy(caller, end, frames) - frames);
  }
  note_modules(frames, count, most);
  for (const auto& slot : own_state.markers) {
    if (const StackMarker* marker = slot) marker->mark(frames, count, most);
  }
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

bool install_backtrace_hook(const Jemalloc& jemalloc, const StackMarker* marker) {
  if (!watch_stacks(jemalloc)) return false;
  SharedState& shared = shared_state();
  for (auto& slot : shared.markers) {
    const StackMarker* holder = nullptr;
    if (slot.compare_exchange_strong(holder, marker) || holder == marker) break;
  }
  return shared.walks = true;
}

void require_backtrace_hook(const Jemalloc& jemalloc, const StackMarker* marker) {
  if (install_backtrace_hook(jemalloc, marker)) return;
  fail(ErrorCode::unsupported, "jemalloc {} has no backtrace hook. Use 5.3 or later.", jemalloc.version());
}

bool uses_own_walker(const Jemalloc& jemalloc) {
  return has_stack_walk && shared_state().walks &&
         jemalloc.read<StackEdit>(hook_setting) == shared_state().backtrace_hook;
}

bool has_stack_markers() { return shared_state().markers[0] != nullptr; }

void unmark(std::vector<std::uint64_t>& stack) {
  std::vector<void*> frames(stack.size() + room_to_unmark);
  std::ranges::transform(stack, frames.begin(), [](std::uint64_t address) { return reinterpret_cast<void*>(address); });
  auto count = static_cast<unsigned>(stack.size());
  const auto& markers = shared_state().markers;
  for (auto slot = markers.rbegin(); slot != markers.rend(); ++slot) {
    if (const StackMarker* marker = *slot) marker->unmark(frames.data(), &count, static_cast<unsigned>(frames.size()));
  }
  stack.resize(count);
  for (unsigned i = 0; i < count; ++i) stack[i] = reinterpret_cast<std::uintptr_t>(frames[i]);
}

}  // namespace jeheap::detail
