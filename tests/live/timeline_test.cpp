// Loads our traces in Perfetto's own trace processor.

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "support/awkward.hpp"
#include "support/logs.hpp"

using namespace test;

namespace {

std::string engine() {
  if (conda_file("perfetto/done").empty()) return {};
  for (const auto& entry : fs::recursive_directory_iterator(conda_file("perfetto"))) {
    if (entry.path().filename() == "engine_bundle.js") return entry.path().parent_path();
  }
  throw std::runtime_error("build/perfetto has no trace processor");
}

// A damaged trace loads too, so every query is followed by one for what Perfetto complained of.
Words query(const std::string& format, const Words& inputs, const Words& queries) {
  const TempDir dir;
  must_run(Words{built_file("tools/jeheap"), "trace", "--format", format, "-o", dir / "trace"} + inputs);
  return split(must_run(Words{"node", source_file("tests/support/perfetto.mjs"), engine(), dir / "trace"} + queries +
                        Words{"select 'FAULT ' || name from stats where value > 0 and severity != 'info'"}),
               '\n');
}

std::string counter(const std::string& name) {
  return "select group_concat((ts / 1000000) || '=' || cast(value as int), ' ') from (select * from counter c join "
         "counter_track t on c.track_id = t.id where t.name glob '" +
         name + "[ :]bytes*' order by ts)";
}

std::string dump_at(int milliseconds, std::uint64_t first, std::uint64_t second) {
  const std::string rest = second == 0 ? "" : fmt::format("1: {} [0: 0] @ 0xb0\n", second);
  return fmt::format(
      "heap profile: {}: {} [0: 0] @ heapprofile\n1: {} [0: 0] @ 0xa0\n{}\nJEHEAP_NOTES: 1\ntime_ns {}\npid "
      "4194303\nhost h\nmemory 1 2 3 {}\nend\n",
      second == 0 ? 1 : 2, first + second, first, rest, 1767225600000000000 + milliseconds * 1000000L, first * 2);
}

}  // namespace

TEST_CASE("a series becomes counters") {
  SKIP_UNLESS(!engine().empty(), needs_conda);
  const TempDir dir;
  const std::string instants =
      "select count(*) || ' ' || min(coalesce(extract_arg(arg_set_id, 'args.time_from'), "
      "extract_arg(arg_set_id, 'time_from'))) from slice where name = 'dump'";
  write_file(dir / "2.heap", dump_at(0, 100, 0));
  write_file(dir / "9.heap", dump_at(1500, 200, 50));
  write_file(dir / "10.heap", dump_at(4000, 6'000'000'000, 0));
  CHECK(
      query(GENERATE("json", "fuchsia"), {dir.path()},
            {counter("total: inuse_space"), counter("site: 0xb0"), counter("process: rss"), counter("jemalloc: active"),
             instants, "select name from process where pid = 4194303", "select count(*) || '' from counter"}) ==
      Words{"0=100 1500=250 4000=6000000000", "0=0 1500=50 4000=0", "0=200 1500=400 4000=12000000000",
            "0=2 1500=2 4000=2", "3 dump", "unknown program", "21"});
}

TEST_CASE("a log becomes one span for each object, however they overlap") {
  SKIP_UNLESS(!engine().empty(), needs_conda);
  const TempDir dir;
  constexpr std::uint64_t now = 1767225600000000000;
  write_file(dir / "log.json",
             make_log({{0, now + 1000, 5001, 8}, {0, now + 2000, 9000, 16}, {1, now, 0, 32}}, 0, "\"\\"));
  const std::string format = GENERATE("json", "fuchsia");
  const std::string spans =
      "select name || ' ' || ts || ' ' || dur || ' ' || cast(coalesce(extract_arg(arg_set_id, "
      "'args.bytes'), extract_arg(arg_set_id, 'bytes')) as int) from slice order by ts, dur";
  CHECK(query(format, {dir / "log.json"}, {spans}) == Words{"0xb0 0 0 32", "0xa0 1000 5001 8", "0xa0 2000 9000 16"});
  CHECK(query(format, {data_file("logs/5.3.0-recent.json")}, {"select dur || '' from slice"}) ==
        Words{"20000000", "20000000"});
}

TEST_CASE("names stay text in a trace") {
  SKIP_UNLESS(!engine().empty(), needs_conda);
  const TempDir dir;
  write_file(dir / "odd\"\xff\n.heap",
             replaced(replaced(awkward_dump(), "reserve", "\xff"), "Sink::", std::string(40'000, 'w') + "::"));
  const Words names =
      query(GENERATE("json", "fuchsia"), {dir.path(), "--hide", "^py::<"}, {"select name from counter_track"});
  CHECK_THAT(join(names), Catch::Contains("site: py::a\"b\\N&amp;{style};]]>") && Catch::Contains("\\xff") &&
                              Catch::Contains("www::operator<<") && !Catch::Contains("FAULT"));
}

TEST_CASE("run records a log, which is named from the dump beside it") {
  for (const std::string& allocator : every_jemalloc()) {
    const TempDir dir;
    must_run({built_file("tools/jeheap"), "run", "--jemalloc", allocator, "--log", "--sample", "1", "--out", dir.path(),
              built_file("tests/guest_host"), "lifetimes"});
    std::vector<fs::path> logs = files_in(dir.path(), ".json");
    REQUIRE(logs.size() == 2);  // a forked child has its own
    if (contains(read_file(logs[0]), "forked")) std::swap(logs[0], logs[1]);
    must_run({"gzip", logs[1]});
    const auto rows_of = [](const std::string& log) {
      const auto report = nlohmann::json::parse(jeheap_tool({"lifetimes", "--json", log}).out);
      std::map<std::string, nlohmann::json> rows;
      for (const auto& row : report["rows"]) rows[row["name"]] = row;
      return rows;
    };
    auto rows = rows_of(logs[0]);
    CHECK(rows["churn"]["objects"]["value"] == 2000);
    CHECK(rows["churn"]["churns"] == true);
    CHECK(rows["linger"]["size"]["percentiles"]["50"] == 1 << 20);
    CHECK(rows["linger"]["lifetime_ns"]["percentiles"]["0"] >=
          (allocator == jemalloc_variant("5.2.1") ? 20e6 : 30e6));  // its clock ticks in up to 10 ms
    CHECK(rows["linger"]["churns"] == false);
    CHECK(!rows.contains("hold"));
    rows = rows_of(logs[1].string() + ".gz");
    CHECK(rows["churn"]["objects"]["value"] == 30);
    CHECK(!rows.contains("linger"));
    CHECK(jeheap_tool({"top", dir.path()}).err.find(logs[0].string() + ',') == std::string::npos);
    if (engine().empty()) continue;
    CHECK(query("fuchsia", {logs[0]}, {"select count(*) || '' from slice where name = 'churn'"}) == Words{"2000"});
  }
}

TEST_CASE("a large log is read in little memory") {
  const TempDir dir;
  const std::string log = make_log({{0, 5, 7, 8}});
  const std::size_t records = log.rfind("[{") + 1;
  const std::string record = log.substr(records, log.size() - 2 - records);
  const std::string script =
      R"({ printf %s "$1"; yes "$2," | head -n 1999999; printf %s "$2]}"; } | prlimit --data=64000000 "$0" lifetimes -)";
  CHECK_THAT(must_run({"sh", "-c", script, built_file("tools/jeheap"), log.substr(0, records), record}),
             Catch::Contains("Objects freed: 2,000,000 (exact)"));
}
