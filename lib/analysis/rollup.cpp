#include "analysis/rollup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "model/frames/known_names.hpp"

namespace jeheap::detail {
namespace {

ModuleId module_of(const View& view, SiteId site) { return view.data().locations[view.sites()[site].location].module; }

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
  Table<StackId, Amount> amounts(view.data().stacks.size());
  for_each_stack(view, metric, [&](StackId stack, const Amount& amount) { amounts[stack] = amount; });
  return amounts;
}

Rollup::Rollup(const ProfileData& data) : modules(data.modules.size()), charged(data.stacks.size(), dropped) {}

void Rollup::meet(const View& view, SiteId site) {
  if (view.sites()[site].frame == nullptr) modules[module_of(view, site)].has_unnamed = true;
}

void Rollup::charge(const View& view, StackId stack, SiteId site, RowId row, const Amount& amount) {
  total += amount;
  charged[stack] = site;
  if (site == no_frames) return;
  row_modules[index_of(row)] = module_of(view, site);
  // The interpreter's own frames share one row, so their lack of names costs nothing.
  if (view.sites()[site].frame == nullptr && (!view.sites()[site].interpreter || view.query().keep_std))
    modules[module_of(view, site)].unnamed += amount;
}

Rollup::Rollup(View& view, Metric metric) : Rollup(view.data()) {
  const ProfileData& data = view.data();
  std::vector<SiteId> frames;
  std::vector<RowId> path;
  Table<SiteId, RowId> rows_of_sites(view.sites().all().size());
  SelfAndCumulative<RowId> sums;
  for_each_stack(view, metric, [&](StackId stack, const Amount& amount) {
    if (!view.frames(stack, frames)) return;
    path.resize(frames.size());
    for (auto next = path.begin(); const SiteId site : frames) {
      RowId& row = rows_of_sites[site];
      if (row == RowId{}) row = view.row(site), meet(view, site);
      *next++ = row;
    }
    if (frames.empty()) path.push_back(view.intern(unknown_stack));
    charge(view, stack, frames.empty() ? no_frames : frames[0], path[0], amount);
    if (!view.groups_by_label()) sums.add(path, amount);
  });
  for (std::size_t i = 0; view.groups_by_label() && i < data.samples.size(); ++i) {
    const auto sample = static_cast<SampleId>(i);
    if (const RowId row = row_of(view, data.samples[sample]); row != RowId{})
      sums.add({&row, 1}, data.amount(sample, metric));
  }
  rows = std::move(sums.rows);
}

Warnings warnings_for(const View& view, const Rollup& rollup) {
  Warnings warnings = view.data().warnings;
  warnings.add_all(warnings_of_query(view, rollup), Warnings::no_limit);
  return warnings;
}

std::vector<Warning> warnings_of_query(const View& view, const Rollup& rollup) {
  const ProfileData& data = view.data();
  std::vector<Warning> warnings = view.labels().warnings;
  if (view.query().focus && rollup.total.is_zero() && data.samples.size() > 0)
    warnings.push_back(make_warning("nothing_selected"));
  for (const ModuleId id : data.modules.ids()) {
    const Module& module = data.modules[id];
    const ModuleSums& sums = rollup.modules[id];
    const bool earlier = sums.unnamed.base.value > sums.unnamed.now.value;
    const double unnamed = (earlier ? sums.unnamed.base : sums.unnamed.now).value;
    const double share = unnamed > 0 ? unnamed / (earlier ? rollup.total.base : rollup.total.now).value : 0;
    // The runtime's own few blocks lack names on most systems, and a warning in every report would go unread.
    const bool notable = share >= 0.05 && unnamed != first_sample_bytes;
    if (unnamed > 0 && (notable || !is_standard_module(module) || module.status == SymbolStatus::mismatch)) {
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
