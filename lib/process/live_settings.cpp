#include "process/live_settings.hpp"

#include <fmt/format.h>

#include "process/opened_process.hpp"

namespace jeheap::detail {

LiveSettings read_live_settings(pid_t pid) {
  const OpenedProcess process(fmt::format("pid:{}", pid), {});
  const TargetHeap& heap = process.heaps.front();
  LiveSettings settings{load_order(*process.target, process.modules), fmt::format("prof:{}", heap.is_profiling)};
  const auto add = [&](std::string_view name, const auto& value) {
    if (value) settings.configuration += fmt::format(",{}:{}", name, *value);
  };
  // Of two values the later counts, so what has been switched since follows what it started with.
  for (const std::string name : {"prof_active", "prof_thread_active_init", "prof_final", "prof_gdump"})
    add(name, heap.flag("opt." + name));
  add("prof_active", heap.switch_state("prof.active"));
  add("prof_thread_active_init", heap.switch_state("prof.thread_active_init"));
  add("lg_prof_sample", heap.number("prof.lg_sample"));
  if (const auto bits = heap.number("opt.lg_prof_interval"))
    add("lg_prof_interval", std::optional(static_cast<std::int64_t>(*bits)));
  constexpr std::size_t longest_path = 4096;
  if (const std::uint64_t prefix = heap.controls.variable("opt.prof_prefix"); prefix != 0)
    add("prof_prefix", std::optional(process.target->text_at(prefix, longest_path)));
  return settings;
}

}  // namespace jeheap::detail
