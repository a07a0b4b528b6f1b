#include "watch/watched_service.hpp"

#include "analysis/series.hpp"
#include "model/labels.hpp"

namespace jeheap::detail {

WatchedService::WatchedService(Query query) : query_(std::move(query)) {
  query_.limit = 0;
  whole_ = Series(query_);
}

void WatchedService::add(const Profile& dump) {
  // Days of watching must take neither more memory nor more time for each look than an hour does.
  constexpr std::size_t most_dumps = 400;
  for (Series* series : {&whole_, since_baseline_ ? &*since_baseline_ : nullptr}) {
    if (series == nullptr) continue;
    series->add(dump);
    SeriesAccess::data(*series).thin_out(most_dumps);
  }
  const std::uint64_t pid = dump.metadata().pid.value_or(0);
  const auto known = latest_.find(pid);
  if (known == latest_.end() || known->second.profile.metadata().time <= dump.metadata().time)
    latest_.insert_or_assign(pid, top(dump, query_));
}

void WatchedService::set_baseline(bool is_set) {
  since_baseline_.reset();
  if (is_set) {
    since_baseline_.emplace(query_);
    for (const auto& [pid, latest] : latest_) since_baseline_->add(latest.profile);
  }
  update();
}

void WatchedService::add_process(const Top& latest) {
  const std::uint64_t pid = latest.profile.metadata().pid.value_or(0);
  std::map<std::string_view, const TrendRow*> trends;
  for (std::size_t i = 0; trend && i < trend->rows.size(); ++i) {
    const TrendRow& row = trend->rows[i];
    if (trend->processes[row.process].dumps.back().pid.value_or(0) == pid) trends[row.name] = &row;
  }
  for (const TopRow& row : latest) {
    if (row.self.value == 0) continue;
    Row& shown = rows.emplace_back(Row{pid, row, {}, {}});
    if (const auto found = trends.find(row.name); trend && found != trends.end()) {
      shown.trend = *found->second;
      shown.times = trend->processes[found->second->process].times;
    }
  }
  ++process_count;
  total += latest.total.value;
  if (!latest.memory) return;
  RssBreakdown& sum = memory ? *memory : memory.emplace();
  for (const auto part : {&RssBreakdown::rss, &RssBreakdown::profiled, &RssBreakdown::unprofiled,
                          &RssBreakdown::fragmentation, &RssBreakdown::held, &RssBreakdown::outside})
    sum.*part += *latest.memory.*part;
}

void WatchedService::update() {
  const Series& series = since_baseline_ ? *since_baseline_ : whole_;
  trend = series.has_trend() ? std::optional(series.trend()) : std::nullopt;
  // A process that has ended is left out, unless it was the last.
  for (auto one = latest_.begin(); one != latest_.end();) {
    const auto has_ended = [&](const TrendProcess& process) {
      return process.ended && process.dumps.back().pid == one->first;
    };
    const bool is_over = trigger_of(one->second.profile.metadata()) == "exit" ||
                         (trend && std::ranges::any_of(trend->processes, has_ended));
    one = is_over && latest_.size() > 1 ? latest_.erase(one) : std::next(one);
  }
  rows.clear(), warnings.clear(), memory.reset();
  total = 0, process_count = 0;
  const Top* largest = nullptr;
  for (const auto& [pid, latest] : latest_) {
    add_process(latest);
    if (largest == nullptr || latest.total.value > largest->total.value) largest = &latest;
  }
  if (largest == nullptr) return;
  name = largest->profile.name();
  warnings = largest->warnings;
  for (std::size_t i = 0; trend && i < trend->warnings.size(); ++i) {
    const Warning& warning = trend->warning_details[i];
    if (bears_on_verdict(warning) && !has_code(warning, "short_series")) warnings.push_back(warning.message);
  }
}

}  // namespace jeheap::detail
