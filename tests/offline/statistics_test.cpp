// Seeded simulations of the sampler. `tools/dev bench calibration` repeats the main ones on real processes.

#include <algorithm>
#include <catch2/catch.hpp>
#include <cmath>

#include "support/fixtures.hpp"
#include "support/simulation.hpp"

using namespace test;
using jeheap::Metric;
using jeheap::Profile;
using jeheap::TrendVerdict;
using jeheap::Verdict;

namespace {

template <typename Trial>
double rate_of(int trials, Trial trial) {
  Random random(7);
  int count = 0;
  for (int i = 0; i < trials; ++i) count += trial(random) ? 1 : 0;
  return static_cast<double>(count) / trials;
}

bool covers(const jeheap::Estimate& estimate, double truth) {
  return estimate.low <= truth + 0.5 && truth <= estimate.high + 0.5;
}

bool any_marked(const jeheap::Changes& changes) {
  return std::ranges::any_of(
      changes.rows, [](const auto& row) { return row.verdict == Verdict::grew || row.verdict == Verdict::shrank; });
}

// From a few bytes to 64 MiB a site, in objects from tiny to far above the interval.
Heap varied_heap(int sites) {
  Heap heap;
  for (int site = 0; site < sites; ++site) {
    const double size = std::ldexp(site % 2 == 0 ? 8 : 12, site % 21 + 1);
    heap.push_back(
        {site, {bytes_of(std::max(size, std::ldexp(65536, site % 11)), size), {64, site % 5 == 0 ? 16384U : 0U}}});
  }
  return heap;
}

Profile mean_of_runs(const Heap& heap, int runs, Random& random) {
  jeheap::Merger merger;
  for (int i = 0; i < runs; ++i) merger.add(simulate(heap, random));
  return merger.mean();
}

/// A site whose samples survive from dump to dump, except for a share that is replaced.
struct LiveSite {
  std::function<double(int)> bytes_at;
  double churn = 0;
};

jeheap::Trend trend_of(const std::vector<LiveSite>& sites, int dumps, Random& random) {
  jeheap::Series series;
  std::vector<std::uint64_t> samples(sites.size());
  for (int dump = 0; dump < dumps; ++dump) {
    Heap heap;
    for (std::size_t i = 0; i < sites.size(); ++i) {
      const double before = dump == 0 ? 0 : sites[i].bytes_at(dump - 1);
      const double kept = std::min(before * (1 - sites[i].churn), sites[i].bytes_at(dump));
      if (before > 0) samples[i] = std::binomial_distribution<std::uint64_t>(samples[i], kept / before)(random);
      samples[i] += sample({{0, {bytes_of(sites[i].bytes_at(dump) - kept)}}}, random)[0].objects[0].count;
      heap.push_back({static_cast<int>(i), {{1024, samples[i]}}});
    }
    series.add(dump_of(heap, {.sequence = static_cast<std::uint64_t>(dump)}));
  }
  return series.trend();
}

}  // namespace

TEST_CASE("intervals cover the truth, for every size and from two expected samples") {
  const double size = GENERATE(16, 4096, 131072, 524288, 1048576, 1572864, 2097152, 3145728, 16 * mib);
  const double samples = GENERATE(2, 3, 5, 16, 100);
  const double chance = 1 - std::exp(-size / default_interval);
  const Objects objects{size, static_cast<std::uint64_t>(std::round(samples / chance))};
  const auto count = static_cast<double>(objects.count);
  CAPTURE(size, samples);
  double width = 0;
  CHECK(rate_of(600, [&](Random& random) {
          const auto total = simulate({{0, {objects}}}, random).total();
          width += (total.high - total.low) / 600;
          return covers(total, count * size);
        }) >= 0.92);
  CHECK(rate_of(600, [&](Random& random) {
          return covers(simulate({{0, {objects}}}, random).total(Metric::inuse_objects), count);
        }) >= 0.9);
  if (samples >= 16) CHECK(width <= 1.8 * 3.92 * size * std::sqrt(count * (1 - chance) / chance) + 1);
}

TEST_CASE("intervals cover the truth when a stack mixes sizes") {
  const double large = GENERATE(4096, 524288, 8 * mib);
  const Heap heap = {{0, {bytes_of(4 * mib, 32), bytes_of(32 * mib, large)}}};
  CHECK(rate_of(600, [&](Random& random) { return covers(simulate(heap, random).total(), 36 * mib); }) >= 0.92);
  CHECK(rate_of(600, [&](Random& random) {
          return covers(simulate(heap, random).total(Metric::inuse_objects), 131072 + 32 * mib / large);
        }) >= 0.92);
}

TEST_CASE("a mean narrows with independent runs, at any intervals, but not with dumps of one process") {
  const Heap heap = {{0, {bytes_of(32 * mib)}}};
  const auto width = [](const Profile& profile) { return profile.total().high - profile.total().low; };
  Random random(1);
  const Heap samples = sample(heap, random);
  jeheap::Merger one_process;
  for (std::uint64_t i = 0; i < 16; ++i) one_process.add(dump_of(samples, {.sequence = i}));
  CHECK(width(one_process.mean()) == Approx(width(dump_of(samples, {}))));
  CHECK(width(mean_of_runs(heap, 16, random)) == Approx(width(one_process.mean()) / 4).epsilon(0.2));

  CHECK(rate_of(500, [&](Random& source) {
          jeheap::Merger merger;
          for (const double interval : {4096.0, 524288.0, 4 * mib})
            merger.add(simulate(heap, source, {.interval = interval}));
          return covers(merger.mean().total(), 32 * mib);
        }) >= 0.92);
}

TEST_CASE("an unchanged program seldom has any row marked") {
  const Heap heap = varied_heap(GENERATE(1, 10, 200));
  const jeheap::Query query{.metric = GENERATE(Metric::inuse_space, Metric::inuse_objects)};
  const auto marked = [&](const Profile& before, const Profile& after) {
    return any_marked(jeheap::changes(jeheap::diff(before, after), query));
  };
  CAPTURE(heap.size(), query.metric);
  CHECK(rate_of(300, [&](Random& random) { return marked(simulate(heap, random), simulate(heap, random)); }) <= 0.04);
  CHECK(rate_of(300, [&](Random& random) {
          return marked(simulate(heap, random, {.interval = 8192}), simulate(heap, random));
        }) <= 0.05);
  CHECK(rate_of(200, [&](Random& random) { return marked(mean_of_runs(heap, 8, random), simulate(heap, random)); }) <=
        0.05);
}

TEST_CASE("a site that goes from 8 to 32 MiB is marked, also across a rebuild") {
  const double size = GENERATE(64, 131072, mib, 8 * mib);
  const auto with_site = [&](double bytes) {
    Heap heap = varied_heap(100);
    heap.push_back({100, {bytes_of(bytes, size)}});
    return heap;
  };
  CHECK(rate_of(300, [&](Random& random) {
          const Profile difference =
              jeheap::diff(simulate(with_site(8 * mib), random), simulate(with_site(32 * mib), random, {.build = 1}));
          return row_named(jeheap::changes(difference).rows, "site100").verdict == Verdict::grew;
        }) >= 0.92);
}

TEST_CASE("a small change within one process is unsure, and across processes noise") {
  const Profile before = dump_of({{0, {{1024, 100}}}}, {});
  const auto within = jeheap::changes(jeheap::diff(before, dump_of({{0, {{1024, 101}}}}, {.sequence = 1})));
  CHECK(within.rows[0].verdict == Verdict::unsure);
  CHECK(contains(jeheap::to_text(within), "To settle it"));
  CHECK(jeheap::changes(jeheap::diff(before, dump_of({{0, {{1024, 101}}}}, {.process = 2}))).rows[0].verdict ==
        Verdict::noise);
  CHECK(jeheap::changes(
            jeheap::diff(dump_of({{0, {{64, 2}}}}, {.interval = 1}), dump_of({{0, {{64, 1}}}}, {.interval = 1})))
            .rows[0]
            .verdict == Verdict::shrank);
}

TEST_CASE("a trend tells a leak from a cache and a pool") {
  const double churn = GENERATE(0.1, 0.5, 1.0);
  const auto [start, length] = GENERATE(table<int, int>({{1, 1}, {5, 1}, {10, 1}, {17, 1}, {3, 4}, {1, 8}}));
  const std::vector<LiveSite> sites = {
      {[](int) { return 64 * mib; }, churn},
      {[from = start, over = length](int dump) { return 64 * mib * std::clamp(dump - from + 1, 0, over) / over; }},
      {[](int dump) { return (dump + 1) * mib; }}};
  CAPTURE(churn, start, length);
  CHECK(rate_of(200, [&](Random& random) {
          const auto rows = trend_of(sites, 20, random).rows;
          return rows[0].name == "site2" && rows[0].verdict == TrendVerdict::growing &&
                 row_named(rows, "site1").verdict == TrendVerdict::stepped &&
                 row_named(rows, "site0").verdict == TrendVerdict::steady;
        }) >= 0.93);
}

TEST_CASE("a trend judges other shapes") {
  using Shape = std::function<double(int)>;
  const auto [what, shape, churn, verdict] = GENERATE(table<std::string, Shape, double, TrendVerdict>({
      {"a leak that starts late", [](int dump) { return std::max(0, dump - 13) * 8 * mib; }, 0, TrendVerdict::growing},
      {"a leak under churn", [](int dump) { return (64 + 6 * dump) * mib; }, 1, TrendVerdict::growing},
      {"a leak beside a step", [](int dump) { return (2 * dump + (dump > 6 ? 128 : 0)) * mib; }, 0,
       TrendVerdict::growing},
      {"a drain", [](int dump) { return (100 - 4 * dump) * mib; }, 0, TrendVerdict::shrinking},
      {"a churning cache", [](int dump) { return dump > 8 ? 64 * mib : 0; }, 1, TrendVerdict::stepped},
      {"a small step on a quiet site", [](int dump) { return (dump > 8 ? 216 : 200) * mib; }, 0, TrendVerdict::stepped},
      {"a sawtooth", [](int dump) { return (20 + dump % 4 * 30) * mib; }, 0, TrendVerdict::steady},
  }));
  CAPTURE(what);
  const std::vector<LiveSite> sites = {{shape, churn}};
  const TrendVerdict expected = verdict;
  CHECK(rate_of(200, [&](Random& random) { return trend_of(sites, 20, random).rows[0].verdict == expected; }) >= 0.9);
}

TEST_CASE("a series is ordered by number, kept apart by process, and says when it is short") {
  jeheap::Series series;
  const auto add = [&](std::uint64_t process, std::uint64_t sequence) {
    series.add(dump_of({{0, {{1024, sequence + 1}}}}, {.process = process, .interval = 1, .sequence = sequence}));
  };
  add(7, 10);
  CHECK(contains(error_of([&] { static_cast<void>(series.trend()); }).what(), "too short"));
  for (const std::uint64_t sequence : {11U, 8U, 9U, 7U}) add(7, sequence);
  for (const std::uint64_t sequence : {0U, 1U}) add(8, sequence);
  const jeheap::Trend trend = series.trend();
  REQUIRE(trend.processes.size() == 2);
  CHECK(trend.rows[0].values == std::vector<double>{8192, 9216, 10240, 11264, 12288});
  CHECK(trend.rows[0].per_dump == Approx(1024));
  CHECK(trend.rows[0].verdict == TrendVerdict::growing);
  CHECK(trend.rows[1].verdict != TrendVerdict::growing);
  CHECK(contains(join(trend.warnings), "process 8 has only 2 dumps, too short"));
}
