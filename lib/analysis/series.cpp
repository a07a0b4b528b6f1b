#include "analysis/series.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "analysis/rollup.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "model/modules.hpp"

namespace jeheap::detail {
namespace {

// A name's text and its numbers, apart.
std::pair<std::string, std::vector<std::uint64_t>> split_numbers(std::string_view name) {
  std::pair<std::string, std::vector<std::uint64_t>> parts;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (!is_digit(name[i])) {
      parts.first += name[i];
      continue;
    }
    if (i == 0 || !is_digit(name[i - 1])) parts.second.push_back(0);
    parts.second.back() = parts.second.back() * 10 + static_cast<std::uint64_t>(name[i] - '0');
  }
  return parts;
}

// A dump of jemalloc's own records neither, and goes with any.
bool may_be_one_process(const SeriesDump& one, const SeriesDump& other) {
  const auto agree = [](const auto& a, const auto& b) {
    return a == b || a == std::remove_cvref_t<decltype(a)>{} || b == std::remove_cvref_t<decltype(b)>{};
  };
  return agree(one.facts.started, other.facts.started) && agree(one.metadata.host, other.metadata.host);
}

// Call paths are worked out from the first and the last dump, and those in step serve best.
void keep_first_and_last(SeriesProcess& process) {
  DumpList kept = transformed(process.whole_dumps, [](const auto& one) { return one.first; });
  if (std::ranges::count_if(kept, &SeriesDump::is_in_step) >= 2)
    std::erase_if(kept, std::not_fn(&SeriesDump::is_in_step));
  std::ranges::sort(kept, {}, &SeriesDump::added);
  kept = in_order(std::move(kept));
  std::erase_if(process.whole_dumps,
                [&](const auto& one) { return one.first != kept.front() && one.first != kept.back(); });
}

void keep_latest_and_largest(const std::shared_ptr<const WholeDump>& added, SeriesProcess& process) {
  if (!process.latest || in_order({process.latest->entry, added->entry}).back() == added->entry) process.latest = added;
  if (!process.largest || added->entry->heap.profiled.value > process.largest->entry->heap.profiled.value)
    process.largest = added;
}

void add_to_history(const ProfileData& data, SampleHistory& history, SeriesData& series) {
  Query by_function = series.query;
  by_function.by = GroupBy::function;
  View view(data, by_function);
  history.add(view, [&](std::string_view name, ModuleId module) { return series.row_for(name, data.modules[module]); });
}

}  // namespace

bool SeriesDump::is_in_step() const {
  const std::string_view trigger = trigger_of(metadata);
  return trigger != "peak" && trigger != "threshold" && trigger != "exit";
}

bool SeriesDump::is_at_exit() const { return trigger_of(metadata) == "exit" || metadata.source.ends_with(".f.heap"); }

DumpList in_order(DumpList dumps) {
  const auto by_time = [](const SeriesDump* dump) { return dump->metadata.time; };
  // Two monitors in one process number their dumps apart, and a time of day in a name turns round at midnight, so
  // recorded times come first. Files' times come last, since copying changes them.
  if (std::ranges::all_of(dumps, [](const SeriesDump* dump) { return dump->facts.timed; })) {
    std::ranges::stable_sort(dumps, {},
                             [&](const SeriesDump* dump) { return std::pair(by_time(dump), dump->metadata.sequence); });
    return dumps;
  }
  std::set<std::uint64_t> sequences;
  std::set<std::string> patterns;
  std::set<std::vector<std::uint64_t>> numbers;
  for (const SeriesDump* dump : dumps) {
    if (dump->metadata.sequence) sequences.insert(*dump->metadata.sequence);
    auto [pattern, values] = split_numbers(dump->metadata.source);
    patterns.insert(std::move(pattern));
    numbers.insert(std::move(values));
  }
  if (sequences.size() == dumps.size()) {
    std::ranges::sort(dumps, {}, [](const SeriesDump* dump) { return dump->metadata.sequence; });
  } else if (patterns.size() == 1 && numbers.size() == dumps.size()) {
    std::ranges::sort(dumps, {}, [](const SeriesDump* dump) { return split_numbers(dump->metadata.source).second; });
  } else if (std::ranges::all_of(dumps, [](const SeriesDump* dump) { return dump->metadata.time.has_value(); })) {
    std::ranges::stable_sort(dumps, {}, by_time);
  }
  return dumps;
}

DumpList SeriesProcess::in_order() const {
  return detail::in_order(transformed(dumps, [](const SeriesDump& dump) { return &dump; }));
}

std::string SeriesProcess::label() const {
  const Metadata& first = dumps.front().metadata;
  return first.pid ? fmt::format("process {}", *first.pid)
                   : "the process behind " + (first.source.empty() ? "one series" : first.source);
}

// A server may change its title as it shuts down, so the last dump in step names it.
std::string process_name(const SeriesProcess& process, const DumpList& dumps) {
  const auto in_step = std::find_if(dumps.rbegin(), dumps.rend(), std::mem_fn(&SeriesDump::is_in_step));
  const DumpFacts& facts = (in_step == dumps.rend() ? dumps.back() : *in_step)->facts;
  return !facts.title.empty()  ? facts.title
         : !facts.name.empty() ? facts.name
                               : std::string(file_name(process.program));
}

SeriesProcess& add_to_its_process(const ProfileData& data, SeriesDump entry, SeriesProcesses& processes) {
  const std::pair key(data.metadata.pid.value_or(0), data.layout);
  const auto [first, last] = processes.equal_range(key);
  const auto known = std::find_if(first, last, [&](const auto& one) {
    return may_be_one_process(one.second.dumps.front(), entry) && may_be_one_process(one.second.dumps.back(), entry);
  });
  SeriesProcess& process = (known == last ? processes.emplace(key, SeriesProcess()) : known)->second;
  process.program = data.program();
  entry.added = process.dumps.size();
  process.dumps.push_back(std::move(entry));
  return process;
}

std::string SeriesData::name(RowId row) const {
  std::string_view rest = names[row];
  const auto module = module_names.find(take_until(rest, '\0'));
  return module == module_names.end() || rest.empty() ? std::string(names[row]) : module->second + std::string(rest);
}

RowId SeriesData::row_for(std::string_view name, const Module& module) {
  const std::string_view called = short_path(module);
  std::string_view offset = name;
  if (called.empty() || !consume(offset, called) || !offset.starts_with("+0x")) return names.intern(name);
  std::string key = fmt::format("{} {}", module.inode, module.path);
  if (std::string& longest = module_names[key]; called.size() > longest.size()) longest = called;
  return names.intern((key += '\0') += offset);
}

bool SeriesData::chooses_processes() const { return query.labels.contains(std::string(process_key)); }

void SeriesData::pass_over(const ProfileData& dump) {
  // Another label picks a service of its own, such as one release.
  if (is_of_whole_service()) return;
  note_missed(dump.facts);
  passed_over.insert(dump.metadata.pid.value_or(0));
}

void SeriesData::note_missed(const DumpFacts& facts) {
  missed_by_run.unprofiled.insert(facts.unprofiled.begin(), facts.unprofiled.end());
  missed_by_run.dropped_processes = std::max(missed_by_run.dropped_processes, facts.dropped_processes);
  missed_by_run.dropped_quiet_processes =
      std::max(missed_by_run.dropped_quiet_processes, facts.dropped_quiet_processes);
}

void SeriesData::thin_out(std::size_t most) {
  for (auto& [key, process] : processes) {
    if (process.dumps.size() <= most) continue;
    SeriesProcess thinned{process.program, {}, {}};
    for (std::size_t i = 0; i < process.dumps.size(); ++i) {
      const auto whole = process.whole_dumps.find(&process.dumps[i]);
      if (i % 2 == 1 && i < most / 2 && whole == process.whole_dumps.end()) continue;
      SeriesDump& kept = thinned.dumps.emplace_back(std::move(process.dumps[i]));
      kept.added = thinned.dumps.size() - 1;
      if (whole != process.whole_dumps.end()) thinned.whole_dumps.emplace(&kept, whole->second);
    }
    process.dumps.swap(thinned.dumps);
    process.whole_dumps.swap(thinned.whole_dumps);
  }
}

void SeriesData::keep_samples() {
  if (!processes.empty())
    fail(ErrorCode::invalid_argument, "the series has dumps already. Call keep_samples before adding the first.");
  history = std::make_unique<SampleHistory>();
}

void SeriesData::add(const Profile& dump) {
  const ProfileData& data = data_of(dump);
  if (data.is_diff())
    fail(ErrorCode::invalid_argument, "{}: a diff cannot be part of a trend. Use the dumps themselves.",
         data.metadata.source);
  if (rules_out_dump(query, data)) return pass_over(data);
  SeriesDump entry(data);
  note_missed(entry.facts);
  entry.facts.unprofiled.clear();
  // Early in a series, the thread or the label may not have appeared, and there may be no samples to show the metric.
  const bool absent = data.samples.size() == 0 || LabelSelection(data, query).unknown_name;
  if (!absent) {
    View view(data, query);
    const Rollup rollup(view, query.metric);
    entry.total = rollup.total.now;
    for (const RowId id : rollup.rows.ids()) {
      if (rollup.judged(id, query).is_zero()) continue;
      const auto found = rollup.row_modules.find(index_of(id));
      const Module& module =
          data.modules[found != rollup.row_modules.end() && !view.groups_by_label() ? found->second : ModuleId{}];
      entry.rows.emplace_back(row_for(view.name(id), module), rollup.judged(id, query).now);
    }
    std::ranges::sort(entry.rows, {}, &SiteValue::row);
    entry.rows.shrink_to_fit();
    entry.name_warnings = warnings_of_query(view, rollup);
  }
  if (history) {
    entry.in_history = history->dumps.size();
    absent ? history->add_empty(data) : add_to_history(data, *history, *this);
  }
  // A process's first dumps often have no samples yet, which is no fault in a series.
  for (const Warning& warning : data.warnings.details()) {
    if (!has_code(warning, "no_samples") || !data.metadata.memory) warnings.add(warning);
  }
  SeriesProcess& process = add_to_its_process(data, std::move(entry), processes);
  process.whole_dumps.emplace(&process.dumps.back(), dump);
  keep_first_and_last(process);
  if (history) keep_latest_and_largest(std::make_shared<WholeDump>(WholeDump{&process.dumps.back(), dump}), process);
}

}  // namespace jeheap::detail
