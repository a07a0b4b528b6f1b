#include "runtime/backtrace_hook.hpp"

#include <vector>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "runtime/stack_walk.hpp"

namespace jeheap::detail {
namespace {

constexpr const char* hook_setting = "experimental.hooks.prof_backtrace";
/// How many frames a stack may gain when a marker gives back its true form. It is jemalloc's default depth.
constexpr unsigned room_to_unmark = 128;

std::string unmarked_stack(std::string_view addresses) {
  std::vector<void*> frames;
  while (const auto address = to_number(take_word(addresses), 16)) frames.push_back(reinterpret_cast<void*>(*address));
  auto count = static_cast<unsigned>(frames.size());
  frames.resize(count + room_to_unmark);
  const auto& markers = shared_state().markers;
  for (auto slot = markers.rbegin(); slot != markers.rend(); ++slot) {
    if (const StackMarker* marker = *slot) marker->unmark(frames.data(), &count, static_cast<unsigned>(frames.size()));
  }
  std::string line = "@";
  for (unsigned i = 0; i < count; ++i) line += fmt::format(" {}", frames[i]);
  return line;
}

}  // namespace

void take_stack(void** frames, unsigned* count, unsigned most) {
#ifdef JEHEAP_HAS_STACK_WALK
  *count = walk_stack(__builtin_frame_address(0), {frames, most});
#else
  own_state.original_hook.load()(frames, count, most);
#endif
  for (const auto& slot : own_state.markers) {
    if (const StackMarker* marker = slot) marker->mark(frames, count, most);
  }
}

bool install_backtrace_hook(const Jemalloc& jemalloc, const StackMarker* marker) {
  SharedState& shared = shared_state();
  const std::optional<StackEdit> current = jemalloc.read<StackEdit>(hook_setting);
  if (!current) return false;
  // Only the first is kept. A later one may be the host's, which calls ours, and the two would then never return.
  StackEdit none = nullptr;
  shared.original_hook.compare_exchange_strong(none, *current);
  for (auto& slot : shared.markers) {
    const StackMarker* holder = nullptr;
    if (slot.compare_exchange_strong(holder, marker) || holder == marker) break;
  }
  return jemalloc.write(hook_setting, shared.backtrace_hook) == 0;
}

void require_backtrace_hook(const Jemalloc& jemalloc, const StackMarker* marker) {
  if (install_backtrace_hook(jemalloc, marker)) return;
  fail(ErrorCode::unsupported, "jemalloc {} has no backtrace hook. Use 5.3 or later.", jemalloc.version());
}

bool uses_own_walker(const Jemalloc& jemalloc) {
  return has_stack_walk && jemalloc.read<StackEdit>(hook_setting) == shared_state().backtrace_hook;
}

bool has_stack_markers() { return shared_state().markers[0] != nullptr; }

std::string without_marks(std::string_view dump) {
  std::string text;
  while (!dump.empty()) {
    std::string_view line = take_until(dump, '\n');
    text += consume(line, "@") ? unmarked_stack(line) : std::string(line);
    text += '\n';
  }
  return text;
}

}  // namespace jeheap::detail
