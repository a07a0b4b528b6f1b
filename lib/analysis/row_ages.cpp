#include "analysis/row_ages.hpp"

#include <cmath>
#include <numeric>

namespace jeheap::detail {
namespace {

// One or two samples of a steady leak would often all fall in the oldest or the youngest part by chance. With this
// many, that happens under one time in a hundred.
constexpr double least_samples_for_shape = 4;
// jemalloc's clock ticks every few milliseconds, and a program's start-up alone would fill a shorter span.
constexpr std::uint64_t least_span_ms = 500;

AgeShape shape_of(const std::array<double, 10>& shares) {
  std::array<double, 10> so_far = {};
  std::partial_sum(shares.begin(), shares.end(), so_far.begin());
  if (so_far[1] >= 0.9) return AgeShape::old;
  if (so_far[6] <= 0.1) return AgeShape::young;
  // This is Kolmogorov's distance from an even spread. A leak that began a third of the way in is still within it.
  double distance = 0;
  for (std::size_t i = 0; i < so_far.size(); ++i)
    distance = std::max(distance, std::abs(so_far[i] - static_cast<double>(i + 1) / 10));
  const bool is_spread = std::ranges::count_if(shares, [](double share) { return share > 0.02; }) >= 5;
  return distance <= 0.35 && is_spread ? AgeShape::even : AgeShape::mixed;
}

}  // namespace

void add_ages(const ProfileData& data, SampleId sample, AgeTenths& sum) {
  const AgeTenths& tenths = data.ages[sample];
  const double whole = std::accumulate(tenths.begin(), tenths.end(), 0.0);
  for (std::size_t i = 0; whole > 0 && data.has(Metric::inuse_space) && i < sum.size(); ++i)
    sum[i] += static_cast<float>(std::min(data.now[Metric::inuse_space][sample].value, 0x1p62) * tenths[i] / whole);
}

void add_row_ages(View& view, const Rollup& rollup, const std::vector<RowId>& ids, std::vector<TopRow>& rows) {
  const ProfileData& data = view.data();
  if (data.ages.size() == 0 || !data.facts.age_span || view.query().metric != Metric::inuse_space) return;
  Table<RowId, AgeTenths> sums(rollup.rows.size());
  for (const SampleId id : data.samples.ids()) {
    const RowId row = rollup.row_of(view, data.samples[id]);
    if (index_of(row) < sums.size()) add_ages(data, id, sums[row]);
  }
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const Measure& self = rollup.rows[ids[i]].self.now;
    const double known = std::accumulate(sums[ids[i]].begin(), sums[ids[i]].end(), 0.0);
    if (known == 0 || known < self.value / 2) continue;
    std::array<double, 10> shares = {};
    std::ranges::transform(sums[ids[i]], shares.begin(), [&](float bytes) { return bytes / known; });
    rows[i].ages = shares;
    if (self.value * self.value >= least_samples_for_shape * self.variance &&
        data.facts.age_span->milliseconds >= least_span_ms)
      rows[i].age_shape = shape_of(shares);
  }
}

}  // namespace jeheap::detail
