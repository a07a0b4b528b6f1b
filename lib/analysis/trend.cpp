// From a series to a verdict on each process, and on the service.
#include <algorithm>
#include <jeheap/trend.hpp>
#include <tuple>

#include "analysis/memory_trend.hpp"
#include "analysis/rollup.hpp"
#include "analysis/service_checks.hpp"
#include "analysis/site_trends.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"

namespace jeheap::detail {
namespace {

int suspicion(const TrendRow& row) {
  if (row.verdict == TrendVerdict::growing) return 0;
  if (row.verdict == TrendVerdict::shrinking) return 3;
  return row.rose() ? 1 : 2;
}

auto likeliest_leak_first(const TrendRow& row) {
  return std::tuple(suspicion(row), row.rose() ? -row.change : -row.per_dump, -row.values.back(),
                    std::string_view(row.name), row.process);
}

double rise_of(const TrendRow& row) { return row.rose() ? row.change : 0; }

class TrendBuilder {
 public:
  explicit TrendBuilder(const SeriesData& series)
      : series_(series), spans_(series.processes), shared_(series.processes), warnings_(series.warnings) {
    trend_.metric = series.query.metric;
    trend_.cumulative = series.query.cumulative;
    trend_.rows_are_sites = !series.query.cumulative && grouping_key(series.query).empty();
    trend_.covers_all_memory = covers_live_heap(series.query);
    has_long_series_ =
        std::ranges::any_of(series.processes, [](const auto& one) { return one.second.dumps.size() >= enough_dumps; });
  }

  Trend build() && {
    for (const auto& [key, process] : series_.processes) add(process);
    require_rows();
    for (const auto& [module, warning] : name_warnings_) warnings_.add(warning);
    if (trend_.processes.size() > 1) warnings_.add("several_processes", {{"count", trend_.processes.size()}});
    allow_for_what_was_missed();
    if (series_.is_of_whole_service() && trend_.covers_all_memory) judge_as_a_whole();
    warnings_.copy_to(trend_);
    trend_.verdict = verdict_;
    std::ranges::sort(trend_.rows, {}, [&](const TrendRow& row) {
      return std::pair(trend_.processes[row.process].short_lived, likeliest_leak_first(row));
    });
    trend_.omitted = apply_limit(trend_.rows, series_.query);
    return std::move(trend_);
  }

 private:
  // The verdicts are declared from the worst to the best.
  void no_better_than(ServiceVerdict verdict) { verdict_ = std::min(verdict_, verdict); }

  /// For what the verdict rests on, which the inputs' own warnings must not crowd out. A fleet gets the first few.
  void note(WarningCode code, std::initializer_list<WarningField> fields) {
    constexpr std::size_t most_alike = 5;
    if (++noted_[code.name] <= most_alike) warnings_.add_always(code, fields);
  }

  /// Every process would otherwise repeat that a module has no names.
  void keep_weightiest(const Warning& warning) {
    const auto module = warning.fields.find("module");
    if (module == warning.fields.end()) return warnings_.add(warning);
    Warning& kept = name_warnings_.try_emplace(module->second, warning).first->second;
    if (number_in(warning, "amount") > number_in(kept, "amount")) kept = warning;
  }

  void fold_away(const SeriesProcess& process) {
    ++trend_.short_lived;
    for (const SeriesDump& dump : process.dumps)
      trend_.short_lived_peak = std::max(trend_.short_lived_peak, dump.total.value);
  }

  void add(const SeriesProcess& process) {
    const Steps steps(process, trend_.processes.size(), warnings_);
    const std::size_t count = steps.dumps.size();
    const auto in_step = static_cast<std::size_t>(std::ranges::count_if(steps.dumps, &SeriesDump::is_in_step));
    const bool brief = in_step < enough_dumps && has_long_series_ && spans_.is_brief(process);
    if (!brief && count < enough_dumps) {
      note(count < 2 ? WarningCode("single_dump") : WarningCode("short_series"),
           {{"series", process.label()}, {"count", count}, {"needed", enough_dumps}});
      no_better_than(ServiceVerdict::unknown);
    }
    if (count < 2) return brief ? fold_away(process) : void();

    SiteTrends sites(series_, process, steps, warnings_);
    TrendProcess result{.program = process.program,
                        .dumps = transformed(steps.dumps, &SeriesDump::metadata),
                        .total = sites.total,
                        .name = process_name(process, steps.dumps),
                        .times = steps.times,
                        .short_lived = brief,
                        .ended = spans_[process].long_ended};
    std::optional<MemoryTrend> memory;
    if (std::ranges::all_of(result.dumps, [](const Metadata& dump) { return dump.memory.has_value(); })) {
      // The whole heap's totals have any reset bridged.
      std::vector<Measure> profiled = sites.totals;
      if (!trend_.covers_all_memory)
        profiled = transformed(steps.dumps, [](const SeriesDump* dump) { return dump->heap.profiled; });
      memory.emplace(steps, profiled, shared_);
      result.memory = memory->parts;
      result.outside = memory->kinds;
    }
    judge(process, steps, sites, trend_.covers_all_memory && memory ? &*memory : nullptr, result);
    // A worker that leaks fast and is killed or recycled is brief because it grows.
    if (in_step > 0 && result.growth.amount > largest_warm_up && counts_bytes(trend_.metric))
      result.short_lived = false;
    if (result.short_lived) {
      fold_away(process);
    } else {
      no_better_than(result.verdict);
      // What a process gained went back when it ended.
      if (!result.ended) growth_of_running_ += result.growth.amount;
      trend_.growth = std::max({trend_.growth, growth_of_running_, result.growth.amount});
      for (const Warning& warning : steps.dumps.back()->name_warnings) keep_weightiest(warning);
    }
    std::ranges::move(sites.rows, std::back_inserter(trend_.rows));
    trend_.processes.push_back(std::move(result));
  }

  void judge(const SeriesProcess& process, const Steps& steps, const SiteTrends& sites, const MemoryTrend* memory,
             TrendProcess& result) {
    std::vector<const TrendRow*> risen = transformed(sites.rows, [](const TrendRow& row) { return &row; });
    std::ranges::sort(risen, {}, [](const TrendRow* row) { return likeliest_leak_first(*row); });
    if (!risen.empty() && risen[0]->rose() && trend_.rows_are_sites) result.growth.site = *risen[0];
    risen.push_back(&sites.total);
    if (memory != nullptr) risen.insert(risen.end(), {&memory->parts.front(), &memory->allocated});
    std::erase_if(risen, [](const TrendRow* row) { return !row->rose(); });

    const bool enough = steps.dumps.size() >= enough_dumps;
    if (risen.empty()) {
      const bool blind = trend_.covers_all_memory && memory == nullptr;
      if (blind && !result.short_lived) note("rss_not_recorded", {{"series", process.label()}});
      result.verdict = enough && !blind ? ServiceVerdict::steady : ServiceVerdict::unknown;
      result.least_visible_leak = memory != nullptr ? memory->least_visible_leak() : least_visible_site(steps, sites);
      return;
    }
    const bool goes_on = std::ranges::count(risen, TrendVerdict::growing, &TrendRow::verdict) != 0;
    for (const TrendRow* row : risen) {
      if (row->verdict == TrendVerdict::growing)
        result.growth.still_rising = std::max(result.growth.still_rising, row->change);
    }
    result.verdict = goes_on ? ServiceVerdict::growing : ServiceVerdict::stepped;
    if (const auto late = std::ranges::find_if(risen, &TrendRow::too_soon);
        late != risen.end() && enough && !result.short_lived)
      note("too_soon", {{"series", process.label()}, {"name", (*late)->name}});
    measure_growth(sites, memory, result.growth);
  }

  void measure_growth(const SiteTrends& sites, const MemoryTrend* memory, Growth& growth) const {
    growth.amount = memory != nullptr ? memory->growth() : rise_of(sites.total);
    // Sites can grow while others shrink. Cumulative rows overlap, so they cannot be added up.
    double in_sites = 0;
    for (const TrendRow& row : sites.rows)
      in_sites = series_.query.cumulative ? std::max(in_sites, rise_of(row)) : in_sites + rise_of(row);
    if (growth.amount == 0)
      growth.amount = std::max(in_sites, rise_of(sites.total));
    else if (memory != nullptr)
      memory->locate(growth);
  }

  [[nodiscard]] double least_visible_site(const Steps& steps, const SiteTrends& sites) const {
    // An empty heap shows no sample's weight, though a leak would have needed samples too.
    const double interval = counts_bytes(trend_.metric) ? steps.dumps.back()->heap.interval : 0;
    return least_visible_leak(steps.readings(sites.totals), std::max(sample_weight_in(sites.totals), interval));
  }

  void allow_for_what_was_missed() {
    if (find_unseen_processes(series_, spans_, warnings_)) no_better_than(ServiceVerdict::unknown);
    if (has_marked_gap(series_, spans_) || find_warning(series_.warnings.details(), "folder_not_read") != nullptr)
      no_better_than(ServiceVerdict::unknown);
    if (find_early_end(series_.processes, spans_, series_.watched_until, warnings_))
      no_better_than(ServiceVerdict::unknown);
  }

  void judge_as_a_whole() {
    const ServiceTotal total(series_.processes, spans_);
    const double rise = total.judgement.change;
    // It is news only if the processes' own growth does not account for it.
    if (rise <= 2 * trend_.growth) return;
    const bool goes_on = total.judgement.verdict == TrendVerdict::growing;
    no_better_than(goes_on ? ServiceVerdict::growing : ServiceVerdict::stepped);
    note("service_total_grew", {{"bytes", rise}, {"before", total.processes_before}, {"after", total.processes_after}});
    trend_.growth = rise;
  }

  void require_rows() const {
    const Query& query = series_.query;
    if (trend_.processes.empty()) {
      fail(ErrorCode::invalid_argument,
           "the series is too short: no process has more than one dump. A trend needs at least {} "
           "dumps of one process; to compare separate runs, use diff.",
           enough_dumps);
    }
    if (!trend_.rows.empty()) return;
    if (!query.thread.empty()) {
      fail(ErrorCode::invalid_argument, "no dump has samples of thread \"{}\". Group by thread to see which there are.",
           query.thread);
    }
    if (query.labels.size() != query.labels.count(std::string(process_key)))
      fail(ErrorCode::invalid_argument, "no dump has samples with those labels. Group by a label to see its values.");
  }

  const SeriesData& series_;
  const Lifespans spans_;
  const SharedHighWater shared_;
  Warnings warnings_;
  std::map<std::string_view, std::size_t> noted_;
  std::map<std::variant<std::string, double>, Warning> name_warnings_;  ///< By module.
  bool has_long_series_ = false;
  double growth_of_running_ = 0;
  ServiceVerdict verdict_ = ServiceVerdict::steady;
  Trend trend_;
};

}  // namespace

Trend SeriesData::trend() const { return TrendBuilder(*this).build(); }

}  // namespace jeheap::detail
