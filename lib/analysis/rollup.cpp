#include "analysis/rollup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "model/frames/known_names.hpp"

namespace jeheap::detail {
namespace {

RowSums& sums_of(Table<RowId, RowSums>& rows, RowId row) {
  if (index_of(row) >= rows.size()) rows.resize(index_of(row) + 1);
  return rows[row];
}

void regroup_by_thread(View& view, Metric metric, Rollup& rollup) {
  const ProfileData& data = view.data();
  Table<ThreadId, RowId> rows;
  for (const ThreadId thread : data.threads.ids()) rows.add(view.intern(data.thread_label(thread)));
  rollup.rows = {};
  for (const SampleId id : data.samples.ids()) {
    const Sample& sample = data.samples[id];
    if (!view.keeps(sample.thread) || rollup.charged[sample.stack] == RowId{}) continue;
    RowSums& sums = sums_of(rollup.rows, rows[sample.thread]);
    sums.cumulative = sums.self += data.amount(id, metric);
  }
}

// The module's problem, with `extent` before its message.
Warning warn_unnamed(const Module& module, const std::string& extent) {
  Warning warning = module.problem                           ? *module.problem
                    : module.path.empty()                    ? make_warning("unmapped_code")
                    : module.status == SymbolStatus::missing ? make_warning("not_symbolized")
                                                             : make_warning("no_names");
  const std::string where = module.path.empty() ? "" : module.path + ": ";
  warning.message = printable(fmt::format("{}{} cannot be named: {}", where, extent, warning.message));
  warning.fields["module"] = module.path;
  return warning;
}

}  // namespace

Table<StackId, Amount> amounts_by_stack(const View& view, Metric metric) {
  const ProfileData& data = view.data();
  data.require(metric);
  Table<StackId, Amount> amounts(data.stacks.size());
  for (const SampleId id : data.samples.ids()) {
    if (view.keeps(data.samples[id].thread)) amounts[data.samples[id].stack] += data.amount(id, metric);
  }
  return amounts;
}

Rollup::Rollup(View& view, Metric metric) : modules(view.data().modules.size()), charged(view.data().stacks.size()) {
  const ProfileData& data = view.data();
  const Table<StackId, Amount> amounts = amounts_by_stack(view, metric);
  const auto module_of = [&](SiteId site) { return data.locations[view.sites()[site].location].module; };
  std::vector<SiteId> frames;
  std::vector<std::size_t> last_stack;  // so that recursion counts once
  for (const StackId stack : data.stacks.ids()) {
    const Amount& amount = amounts[stack];
    if (amount.is_zero() || !view.frames(stack, frames)) continue;
    total += amount;
    charged[stack] = frames.empty() ? view.intern(unknown_stack) : view.row(frames.front());
    RowSums& leaf = sums_of(rows, charged[stack]);
    leaf.self += amount;
    if (frames.empty()) {
      leaf.cumulative += amount;
      continue;
    }
    leaf.module = module_of(frames.front());
    const Site& charged_site = view.sites()[frames.front()];
    if (charged_site.frame == nullptr && (!charged_site.interpreter || view.query().keep_std))
      modules[leaf.module].unnamed += amount;
    for (const SiteId site : frames) {
      if (view.sites()[site].frame == nullptr) modules[module_of(site)].has_unnamed = true;
      const RowId row = view.row(site);
      if (index_of(row) >= last_stack.size()) last_stack.resize(index_of(row) + 1);
      if (std::exchange(last_stack[index_of(row)], index_of(stack) + 1) != index_of(stack) + 1)
        sums_of(rows, row).cumulative += amount;
    }
  }
  if (view.query().by == GroupBy::thread) regroup_by_thread(view, metric, *this);
}

Warnings warnings_for(const View& view, const Rollup& rollup) {
  Warnings warnings = view.data().warnings;
  warnings.add_all(warnings_of_query(view, rollup), Warnings::no_limit);
  return warnings;
}

std::vector<Warning> warnings_of_query(const View& view, const Rollup& rollup) {
  const ProfileData& data = view.data();
  std::vector<Warning> warnings;
  if (view.query().focus && rollup.total.is_zero() && data.samples.size() > 0)
    warnings.push_back(make_warning("nothing_selected"));
  for (const ModuleId id : data.modules.ids()) {
    const Module& module = data.modules[id];
    const ModuleSums& sums = rollup.modules[id];
    const bool earlier = sums.unnamed.base.value > sums.unnamed.now.value;
    const double unnamed = (earlier ? sums.unnamed.base : sums.unnamed.now).value;
    const double share = unnamed > 0 ? unnamed / (earlier ? rollup.total.base : rollup.total.now).value : 0;
    // The runtime's own few blocks lack names on most systems, and a warning in every report would go unread.
    if (unnamed > 0 && (share >= 0.05 || !is_standard_module(module) || module.status == SymbolStatus::mismatch)) {
      const Metric metric = view.query().metric;
      Warning& warning =
          warnings.emplace_back(warn_unnamed(module, fmt::format("{}{} ({:.1f}%)", format_value(unnamed, metric),
                                                                 counts_bytes(metric) ? "" : " objects", 100 * share)));
      warning.fields.insert({{"amount", unnamed}, {"share", share}});
    } else if (module.status == SymbolStatus::mismatch || (sums.has_unnamed && module.status == SymbolStatus::missing &&
                                                           !module.path.empty() && !is_standard_module(module))) {
      warnings.push_back(warn_unnamed(module, "its frames"));
    }
  }
  return warnings;
}

}  // namespace jeheap::detail
