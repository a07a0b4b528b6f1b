#include "analysis/series_parts.hpp"

#include <algorithm>

#include "analysis/latest.hpp"
#include "analysis/lifespans.hpp"
#include "analysis/merge.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"

namespace jeheap::detail {
namespace {

void recount(const SampleHistory& history, Metric metric, const Table<LabelSetId, bool>& kept, SeriesDump& dump) {
  std::map<RowId, Measure> rows;
  dump.total = {};
  for (const SampleHistory::Entry& entry : history.dumps[dump.in_history].entries) {
    const SampleHistory::Origin& origin = history.origins[entry.origin];
    if (!kept[origin.labels]) continue;
    const Measure measure = history.values(entry.values)[index_of(metric)];
    if (measure.value == 0) continue;
    rows[origin.row] += measure;
    dump.total += measure;
  }
  dump.rows.clear();
  for (const auto& [row, measure] : rows) dump.rows.emplace_back(row, measure);
  // They give amounts that are not the narrowed ones.
  dump.name_warnings.clear();
}

double peak_of(const SeriesProcess* process) { return process->largest->entry->heap.profiled.value; }

}  // namespace

SeriesData narrowed_series(const SeriesData& series, Metric metric, const std::optional<LabelChoice>& label) {
  const SampleHistory& history = *series.history;
  SeriesData narrowed{.query = label ? narrowed_to(series.query, *label) : series.query,
                      .names = series.names,
                      .processes = {},
                      .watched_until = series.watched_until,
                      .has_all_programs = series.has_all_programs,
                      .warnings = series.warnings,
                      .module_names = series.module_names,
                      .missed_by_run = series.missed_by_run,
                      .history = {},
                      .passed_over = series.passed_over};
  narrowed.query.metric = metric;
  narrowed.query.by = GroupBy::function;
  narrowed.query.cumulative = false;
  Table<LabelSetId, bool> kept;
  for (const LabelSetId set : history.label_sets.ids()) kept.add(!label || history.has_label(set, *label));
  for (const auto& [key, process] : series.processes) {
    SeriesProcess& copy = narrowed.processes.emplace(key, SeriesProcess{process.program, process.dumps, {}})->second;
    for (SeriesDump& dump : copy.dumps) recount(history, metric, kept, dump);
    for (const auto& [dump, profile] : process.whole_dumps) copy.whole_dumps.emplace(&copy.dumps[dump->added], profile);
  }
  return narrowed;
}

Profile SeriesProgram::latest(const Query& query) const {
  const auto dumps = transformed(remaining, [](const SeriesProcess* process) { return process->latest->profile; });
  MergeOptions keeping;
  keeping.max_samples_by_process = 0;
  for (const auto& [key, value] : query.labels) keeping.keep_labels.push_back(key);
  ProfileSum sum(std::move(keeping));
  warn_of_latest(dumps, processes.size(), sum.warnings());
  for (const Profile& dump : dumps) sum.add(dump);
  return sum.divided_by(1);
}

const SeriesProcess* SeriesProgram::peak_before_exit() const {
  const auto has_exited = [](const SeriesProcess* one) { return one->latest->entry->is_at_exit(); };
  const SeriesProcess* const largest = std::ranges::max(processes, {}, peak_of);
  return std::ranges::any_of(remaining, has_exited) && latest_bytes < peak_of(largest) / 2 ? largest : nullptr;
}

std::vector<SeriesProgram> programs_of(const SeriesData& series) {
  std::map<std::string, std::vector<const SeriesProcess*>> by_file;
  for (const auto& [key, process] : series.processes) by_file[program_name(process.program)].push_back(&process);
  // Beside one program's, a dump with no memory map is presumably that program's too.
  if (by_file.size() == 2) {
    if (const auto unknown = by_file.extract(program_name({})))
      std::ranges::copy(unknown.mapped(), std::back_inserter(by_file.begin()->second));
  }

  std::vector<SeriesProgram> programs;
  for (auto& [file, processes] : by_file) {
    const std::set<const SeriesProcess*> own(processes.begin(), processes.end());
    const Lifespans spans(series.processes, [&](const SeriesProcess& process) { return own.contains(&process); });
    SeriesProgram& program = programs.emplace_back(SeriesProgram{file, file, std::move(processes)});
    std::set<std::string> names;
    for (const SeriesProcess* process : program.processes) {
      const SeriesDump& last = *process->latest->entry;
      names.insert(last.facts.name);
      if (spans[*process].long_ended) continue;
      program.remaining.push_back(process);
      program.latest_bytes += last.heap.profiled.value;
    }
    if (names.size() == 1 && !names.begin()->empty()) program.name = *names.begin();
  }
  std::ranges::stable_sort(programs, std::greater(), [](const SeriesProgram& program) {
    return std::max(program.latest_bytes, peak_of(std::ranges::max(program.processes, {}, peak_of)));
  });
  return programs;
}

}  // namespace jeheap::detail
