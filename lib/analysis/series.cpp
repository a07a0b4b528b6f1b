#include "analysis/series.hpp"

#include <algorithm>
#include <set>

#include "analysis/rollup.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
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

}  // namespace

std::vector<const SeriesDump*> in_order(const std::vector<SeriesDump>& dumps) {
  std::vector<const SeriesDump*> order;
  std::set<std::uint64_t> sequences;
  std::set<std::string> patterns;
  std::set<std::vector<std::uint64_t>> numbers;
  for (const SeriesDump& dump : dumps) {
    order.push_back(&dump);
    if (dump.metadata.sequence) sequences.insert(*dump.metadata.sequence);
    auto [pattern, values] = split_numbers(dump.metadata.source);
    patterns.insert(std::move(pattern));
    numbers.insert(std::move(values));
  }
  // Two monitors in one process number their dumps apart, so the times that jeheap records come first. Files' times
  // come last, since copying changes them.
  if (std::ranges::all_of(dumps, [](const SeriesDump& dump) { return has_recorded_time(dump.metadata); })) {
    std::ranges::stable_sort(order, {}, [](const SeriesDump* dump) { return dump->metadata.time; });
  } else if (sequences.size() == dumps.size()) {
    std::ranges::sort(order, {}, [](const SeriesDump* dump) { return dump->metadata.sequence; });
  } else if (patterns.size() == 1 && numbers.size() == dumps.size()) {
    std::ranges::sort(order, {}, [](const SeriesDump* dump) { return split_numbers(dump->metadata.source).second; });
  } else if (std::ranges::all_of(dumps, [](const SeriesDump& dump) { return dump.metadata.time.has_value(); })) {
    std::ranges::stable_sort(order, {}, [](const SeriesDump* dump) { return dump->metadata.time; });
  }
  return order;
}

std::string SeriesData::name(RowId row) const {
  std::string_view rest = names[row];
  const auto module = module_names.find(take_until(rest, '\0'));
  return module == module_names.end() || rest.empty() ? std::string(names[row]) : module->second + std::string(rest);
}

void SeriesData::add(const Profile& dump) {
  const ProfileData& data = data_of(dump);
  if (data.is_diff())
    fail(ErrorCode::invalid_argument, "{}: a diff cannot be part of a trend. Use the dumps themselves.",
         data.metadata.source);
  if (rules_out_dump(query, data)) return;
  SeriesDump entry{.metadata = data.metadata, .total = {}, .rows = {}, .name_warnings = {}};
  // Early in a series, the thread or the label may not have appeared, and there may be no samples to show the metric.
  const bool absent = data.samples.size() == 0 || LabelSelection(data, query).unknown_name;
  if (!absent) {
    View view(data, query);
    const Rollup rollup(view, query.metric);
    entry.total = rollup.total.now;
    for (const RowId id : rollup.rows.ids()) {
      if (rollup.rows[id].self.is_zero()) continue;
      std::string_view name = view.name(id);
      std::string key(name);
      const auto found = rollup.row_modules.find(index_of(id));
      const Module& module =
          data.modules[found != rollup.row_modules.end() && !view.groups_by_label() ? found->second : ModuleId{}];
      if (const std::string_view called = short_path(module);
          !called.empty() && consume(name, called) && name.starts_with("+0x")) {
        key = fmt::format("{} {}", module.inode, module.path);
        if (std::string& longest = module_names[key]; called.size() > longest.size()) longest = called;
        (key += '\0') += name;
      }
      entry.rows.emplace_back(names.intern(key), rollup.rows[id].self.now);
    }
    entry.name_warnings = warnings_of_query(view, rollup);
  }
  warnings.add_all(data.warnings.details());
  SeriesProcess& process = processes[{data.metadata.pid.value_or(0), data.layout}];
  process.program = data.program();
  process.dumps.push_back(std::move(entry));
}

}  // namespace jeheap::detail
