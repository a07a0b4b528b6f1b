#include "launch/run_dumps.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"

namespace jeheap::detail {

void ProgramDumps::add(const Profile& dump) {
  const Metadata& facts = dump.metadata();
  const std::uint64_t pid = facts.pid.value_or(0);
  const std::string& trigger = facts.labels.at("trigger");
  const double size = facts.memory ? static_cast<double>(facts.memory->allocated) : dump.total().value;
  if (!largest || size >= bytes) largest = dump, bytes = size;
  if (trigger == "exit") at_exit[pid] = dump.total().value;
  if (trigger == "timer" || trigger == "signal") series[pid].push_back(facts.source);
  processes.insert(pid);
}

std::optional<Trend> ProgramDumps::trend(const InputOptions& options) const {
  std::vector<std::string> inputs;
  for (const auto& [pid, files] : series) {
    if (files.size() >= shortest_series) inputs.insert(inputs.end(), files.begin(), files.end());
  }
  return inputs.empty() ? std::nullopt : std::optional(load_series(inputs, options).trend());
}

std::vector<ProgramDumps> collect_run_dumps(const std::vector<std::filesystem::path>& files,
                                            const BatchOptions& options) {
  std::vector<std::filesystem::path> dumps = files;
  std::erase_if(dumps, [](const std::filesystem::path& file) { return file.extension() != ".heap"; });
  std::vector<ProgramDumps> programs;
  const auto add = [&](const Profile& dump) {
    // Another run may share the directory, and so may a monitor in the program.
    const auto run = dump.metadata().labels.find("run");
    if (run == dump.metadata().labels.end() || run->second != std::to_string(getpid())) return;
    const std::string name = program_name(dump.program());
    auto program = std::ranges::find(programs, name, &ProgramDumps::name);
    if (program == programs.end()) (program = programs.emplace(program))->name = name;
    program->add(dump);
  };
  load_each(dumps, add, options);
  std::ranges::stable_sort(programs, std::greater(), &ProgramDumps::bytes);
  return programs;
}

}  // namespace jeheap::detail
