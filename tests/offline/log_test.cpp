#include <catch2/catch.hpp>
#include <cmath>
#include <random>

#include "support/logs.hpp"

using namespace test;
using jeheap::ErrorCode;

namespace {

jeheap::Lifetimes lifetimes_of(const std::string& text, const jeheap::Query& query = {},
                               const jeheap::LoadOptions& load = {}) {
  const TempDir dir;
  return jeheap::lifetimes(jeheap::load_log(write_file(dir / "log.json", text), {.load = load}), query);
}

}  // namespace

TEST_CASE("both of jemalloc's forms are read, and say what they leave out") {
  for (const auto& [name, lifetime, thread] :
       {std::tuple{"log", 20e6, "main"}, {"recent", 20e6, "main"}, {"log-unescaped-name", 32e6, "main \"q\\"}}) {
    CAPTURE(name);
    const auto result = lifetimes_of(read_file(data_file("logs/5.3.0-" + std::string(name) + ".json")),
                                     {.by = jeheap::GroupBy::thread});
    CHECK(result.total.objects.value == 1);
    CHECK(result.total.lifetime_ns.percentiles.at(50) == lifetime);
    CHECK(result.total.size.percentiles.at(100) == 48);
    CHECK(result.rows.at(0).name == thread);
    CHECK_THAT(join(result.warnings), Catch::Contains("never freed") && Catch::Contains("clock ticks") &&
                                          Catch::Contains("LogOptions::maps_from"));
  }
}

TEST_CASE("thread names are read, escaped or not") {
  const std::string raw = GENERATE("a\"}", "\"", "\\", "a\\q", "}]\"],[", "\xff\x01");
  const jeheap::Query by_thread{.by = jeheap::GroupBy::thread};
  CHECK(lifetimes_of(make_log({{0, 1, 1, 8}}, 0, raw), by_thread).rows.at(0).name == raw);
  const std::string spaced = replaced(make_log({{0, 1, 1, 8}}, 0, R"(a\"b)"), ",", ",\r\n  ");
  CHECK(lifetimes_of(spaced, by_thread).rows.at(0).name == "a\"b");
}

TEST_CASE("percentiles undo sampling, by site and overall") {
  // Small objects are nine in ten of all, but few of the samples. Their lifetimes are uniform up to 1 ms.
  std::mt19937_64 random(7);
  std::uniform_real_distribution<double> uniform;
  std::vector<Freed> sampled;
  for (unsigned i = 0; i < 1'000'000; ++i) {
    const Freed object = i % 10 == 0 ? Freed{1, i, 5'000'000'000, 4096} : Freed{0, i, random() % 1'000'000, 64};
    if (uniform(random) < -std::expm1(-static_cast<double>(object.size) / 8192)) sampled.push_back(object);
  }
  const auto result = lifetimes_of(make_log(sampled, 13));
  CHECK(result.total.samples == sampled.size());
  CHECK(result.total.objects.low < 1e6);
  CHECK(result.total.objects.high > 1e6);
  CHECK(result.total.size.percentiles.at(75) == 64);
  CHECK(result.total.size.percentiles.at(95) == 4096);
  CHECK(result.total.lifetime_ns.percentiles.at(50) == Approx(1e6 * 5 / 9).epsilon(0.05));
  CHECK(row_named(result.rows, "0xa0").lifetime_ns.percentiles.at(90) == Approx(0.9e6).epsilon(0.02));
  CHECK(row_named(result.rows, "0xa0").churns);
  CHECK(!row_named(result.rows, "0xb0").churns);
  CHECK(result.rows[0].name == "0xb0");
  CHECK(lifetimes_of(make_log(sampled, 13), {.metric = jeheap::Metric::alloc_objects, .limit = 1}).rows[0].name ==
        "0xa0");
}

TEST_CASE("each percentile is a value seen, within 0.2% of the exact one") {
  std::mt19937_64 random(11);
  std::vector<Freed> objects;
  std::vector<double> sorted;
  for (int i = 0; i < 1000; ++i) {
    objects.push_back({0, 0, random() >> (20 + random() % 40), 8});
    sorted.push_back(static_cast<double>(objects.back().lifetime));
  }
  std::ranges::sort(sorted);
  const auto result = lifetimes_of(make_log(objects));
  REQUIRE(result.total.lifetime_ns.percentiles.size() == 9);
  for (const auto& [percent, value] : result.total.lifetime_ns.percentiles) {
    CHECK(std::ranges::binary_search(sorted, value));
    CHECK(value ==
          Approx(sorted[static_cast<std::size_t>(std::max(1L, std::lround(percent * 10))) - 1]).epsilon(0.002));
  }
}

TEST_CASE("a log that is cut anywhere, damaged or no log is refused") {
  const std::string log = make_log({{0, 1, 1, 8}, {1, 1, 1, 16}});
  for (std::size_t size = 1; size < log.size(); ++size) {
    CAPTURE(size);
    CHECK(error_of([&] { lifetimes_of(log.substr(0, size)); }).code() == ErrorCode::truncated);
  }
  const auto partial = lifetimes_of(log.substr(0, log.size() - 4), {}, {.allow_truncated = true});
  CHECK(partial.total.bytes.value == 8);
  CHECK(contains(join(partial.warnings), "truncated"));
  for (const std::string& bad :
       {replaced(log, "\"alloc_trace\":1", "\"alloc_trace\":3"), replaced(log, "usize", "size"),
        replaced(log, ":16", ":-16"), replaced(log, "0xa0", "main"), log + log}) {
    CHECK_THAT(error_of([&] { lifetimes_of(bad); }).what(), Catch::Contains("log.json: byte "));
  }
  for (const std::string& other : {std::string("{}"), std::string(), read_file(data_file("forms/clean.heap"))})
    CHECK(error_of([&] { lifetimes_of(other); }).code() == ErrorCode::not_a_profile);
  CHECK_THAT(error_of([&] { jeheap::parse(log, "log"); }).what(), Catch::Contains("load_log"));
  CHECK(contains(jeheap::to_text(lifetimes_of(make_log({}))), "From 0 samples"));
}
