#include <algorithm>
#include <jeheap/lifetimes.hpp>
#include <tuple>

#include "analysis/analysis.hpp"
#include "analysis/log_rows.hpp"

namespace jeheap::detail {

LogRows::LogRows(const LogData& log, Query chosen)
    : query([&] {
        chosen.metric = counts_bytes(chosen.metric) ? Metric::alloc_space : Metric::alloc_objects;
        return std::move(chosen);
      }()),
      view(data_of(log.profile), query),
      warnings(warnings_for(view, Rollup(view, query.metric))) {
  std::vector<SiteId> frames;
  for (const Sample& sample : view.data().samples) {
    if (!view.keeps(sample.labels) || !view.frames(sample.stack, frames))
      rows.add({});
    else if (view.groups_by_label())
      rows.add(view.row(sample.labels));
    else
      rows.add(frames.empty() ? view.intern(unknown_stack) : view.row(frames.front()));
  }
}

namespace {

struct Freed {
  FreedObjects all;
  Amount objects;
  Amount bytes;

  void add(const LogData& log, SampleId sample) {
    all.samples += log.freed[sample].samples;
    all.lifetimes.add(log.freed[sample].lifetimes);
    all.sizes.add(log.freed[sample].sizes);
    objects += data_of(log.profile).amount(sample, Metric::alloc_objects);
    bytes += data_of(log.profile).amount(sample, Metric::alloc_space);
  }
};

Distribution distribution_of(const Histogram& histogram) {
  const std::vector<double> percents = {0, 25, 50, 75, 90, 95, 99, 99.9, 100};
  const std::vector<std::uint64_t> values = histogram.percentiles(percents);
  Distribution result{.mean = histogram.mean(), .percentiles = {}};
  for (std::size_t i = 0; i < values.size(); ++i) result.percentiles[percents[i]] = static_cast<double>(values[i]);
  return result;
}

LifetimeRow row_of(std::string_view name, const Freed& freed, const ProfileData& data) {
  return {.name = std::string(name),
          .samples = freed.all.samples,
          .objects = Estimator(data, Metric::alloc_objects).net(freed.objects),
          .bytes = Estimator(data, Metric::alloc_space).net(freed.bytes),
          .lifetime_ns = distribution_of(freed.all.lifetimes),
          .size = distribution_of(freed.all.sizes)};
}

bool churns(const LifetimeRow& row, const LifetimeRow& total) {
  return row.samples >= 10 && row.lifetime_ns.percentiles.at(50) < 10e6 &&
         (20 * row.objects.value >= total.objects.value || 20 * row.bytes.value >= total.bytes.value);
}

}  // namespace

Lifetimes find_lifetimes(const AllocationLog& log, const Query& query) {
  const LogData& data = LogAccess::data(log);
  const LogRows seen(data, query);
  Freed total;
  std::map<RowId, Freed> rows;
  for (const SampleId sample : data.freed.ids()) {
    if (seen.rows[sample] == RowId{} || data.freed[sample].samples == 0) continue;
    total.add(data, sample);
    rows[seen.rows[sample]].add(data, sample);
  }
  Lifetimes result{.total = row_of("total", total, seen.view.data()), .rows = {}, .warnings = {}};
  seen.warnings.copy_to(result);
  for (const auto& [id, freed] : rows) {
    LifetimeRow& row = result.rows.emplace_back(row_of(seen.view.name(id), freed, seen.view.data()));
    row.churns = churns(row, result.total);
  }
  std::ranges::sort(result.rows, {}, [&](const LifetimeRow& row) {
    return std::tuple(-(counts_bytes(query.metric) ? row.bytes : row.objects).value, std::string_view(row.name));
  });
  result.omitted = apply_limit(result.rows, query);
  return result;
}

}  // namespace jeheap::detail
