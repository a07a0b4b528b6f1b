#include "launch/run_dumps.hpp"

#include <unistd.h>

#include <algorithm>

#include "model/labels.hpp"

namespace jeheap::detail {

void ProgramDumps::add(const Profile& dump) {
  const Metadata& facts = dump.metadata();
  const std::uint64_t pid = facts.pid.value_or(0);
  // Choosing by the estimate would favour its error, and choosing by the allocator's count alone a dump that shows
  // little of what was counted.
  const Estimate total = dump.total();
  const double size = facts.memory ? std::min(static_cast<double>(facts.memory->allocated), total.high) : total.value;
  // A fork starts with a copy of its parent's heap, and must not take its place for that alone.
  constexpr double margin = 1.05;
  const auto birth = [](const Profile& one) { return std::pair(data_of(one).facts.started, one.metadata().pid); };
  const auto is_larger_than = [&](const Profile& other) {
    if (other.metadata().pid == facts.pid) return size >= bytes;
    return birth(dump) < birth(other) ? size * margin > bytes : size >= bytes * margin;
  };
  if (!largest || is_larger_than(*largest)) largest = dump, bytes = size;
  if (trigger_of(facts) == "exit") at_exit[pid] = total.value;
  processes.insert(pid);
}

RunDumps collect_run_dumps(const std::vector<std::filesystem::path>& files, const InputOptions& options,
                           const DumpFacts& missed, bool keep_samples,
                           const std::function<void(const Error&)>& on_unreadable) {
  std::vector<std::filesystem::path> dumps = files;
  std::erase_if(dumps, [](const std::filesystem::path& file) { return file.extension() != ".heap"; });
  RunDumps run{{}, {}, Series(options.query)};
  Series& series = run.series;
  if (keep_samples) series.keep_samples();
  SeriesAccess::data(series).watched_until =
      std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  SeriesAccess::data(series).note_missed(missed);
  std::map<std::uint64_t, std::size_t> in_step;
  const auto add = [&](const Profile& dump) {
    // Another run may share the directory, and so may a monitor in the program.
    const Metadata& facts = dump.metadata();
    const auto owner = facts.labels.find("run");
    if (owner == facts.labels.end() || owner->second != std::to_string(getpid())) return;
    auto program = std::ranges::find(run.programs, dump.program(), &ProgramDumps::path);
    if (program == run.programs.end()) (program = run.programs.emplace(program))->path = dump.program();
    const Profile named = options.symbolize(dump, {});
    program->add(named);
    series.add(named);
    if (trigger_of(facts) == "timer" || trigger_of(facts) == "signal") ++in_step[facts.pid.value_or(0)];
  };
  load_each(dumps, add, {.threads = options.threads, .on_unreadable = on_unreadable});
  std::ranges::stable_sort(run.programs, std::greater(), &ProgramDumps::bytes);
  // A peak and an exit alone say nothing of how a program grew.
  if (std::ranges::any_of(in_step, [](const auto& one) { return one.second >= 2; }) && series.has_trend())
    run.trend = series.trend();
  return run;
}

}  // namespace jeheap::detail
