// Heap profiles that jemalloc did not write.

#include <catch2/catch.hpp>

#include "support/fixtures.hpp"
#include "support/pprof_file.hpp"

using namespace test;
using Catch::Contains;
using jeheap::Metric;

namespace {

jeheap::Profile gperftools(const std::string& records) {
  return jeheap::parse(records + "\nMAPPED_LIBRARIES:\n00400000-00500000 r-xp 00000000 00:00 1 /opt/app\n", "app.heap");
}

std::string rows_of(const PprofFile& file) {
  Words names;
  for (const jeheap::TopRow& row : jeheap::top(jeheap::parse(file.bytes(), "app.pb"))) {
    if (row.self.value > 0) names.push_back(row.name);
  }
  return join(names, " | ");
}

}  // namespace

TEST_CASE("each of tcmalloc's forms reads as it is meant") {
  const std::string record = "\n2: 16777216 [2: 16777216] @ 0x401000 0x402000\n";
  const std::string header = "heap profile: 2: 16777216 [2: 16777216] @ ";
  CHECK(gperftools(header + "heapz_v2/524288" + record).total().value ==
        gperftools(header + "heap_v2/524288" + record).total().value);
  for (const char* kind : {"growth", "growthz", "fragmentationz"}) {
    const jeheap::Profile profile = gperftools((header + kind).append(record));
    CHECK(!profile.has(Metric::inuse_space));
    CHECK(profile.total(Metric::alloc_space).value == 16 * mib);
    CHECK_THAT(join(profile.warnings()), Contains("not memory that is live"));
  }
  CHECK(gperftools("heap profile: 1: 4194304 [1: 4194304] @ heapprofile\n1: 4194304 [1: 4194304] @ 0x401000\n"
                   "-1: 6291456 [1: 8388608] @ 0x403000\n1: 1048576 [1: 1048576] @ 0x404000\n")
            .total()
            .value == 11 * mib);
  CHECK(error_of([] { gperftools("%warn no sampling\nheap profile: 0: 0 [0: 0] @ heap_v2/0\n"); }).code() ==
        jeheap::ErrorCode::sampling_inactive);
}

TEST_CASE("sample types are told apart, and allocations are never live memory") {
  const auto [type, seconds, metric] = GENERATE(table<std::string, int, Metric>({
      {"inuse_space", 0, Metric::inuse_space},
      {"inuse_bytes", 0, Metric::inuse_space},
      {"space", 0, Metric::inuse_space},
      {"space", 30, Metric::alloc_space},
      {"alloc_size", 0, Metric::alloc_space},
      {"alloc_space", 0, Metric::alloc_space},
  }));
  CAPTURE(type, seconds);
  const jeheap::Profile profile =
      jeheap::parse(PprofFile{.samples = {{{"f"}, 1000}}, .type = type, .seconds = seconds}.bytes(), "app.pb");
  CHECK(profile.total(metric).value == 1000);
  CHECK(profile.has(Metric::inuse_space) == (metric == Metric::inuse_space));
}

TEST_CASE("only native names lose their arguments") {
  for (const std::string name : {"./a.js:(anonymous):10", "main.(*Server).Run", "main.Map[go.shape.int]", "<module>",
                                 "(garbage collector)", "block (2 levels) in run", "app.py:<lambda>"})
    CHECK(rows_of({.samples = {{{name}, 1}}}) == name);
  CHECK(rows_of({.samples = {{{"shop::add(int, char const*)"}, 1}}}) == "shop::add");
}

TEST_CASE("drop_frames takes the function and all that it calls, unless keep_frames spares it") {
  PprofFile file{.samples = {{{"grow", "pool_alloc", "parse", "main"}, 2}, {{"pool_stats", "main"}, 1}}};
  CHECK(rows_of(file) == "grow | pool_stats");
  file.drop_frames = "pool_.*";
  CHECK(rows_of(file) == "parse | main");
  file.keep_frames = "pool_stats";
  CHECK(rows_of(file) == "parse | pool_stats");
  CHECK(jeheap::parse(file.bytes(), "app.pb").warnings().empty());
  file.drop_frames = "(";
  CHECK_THAT(join(jeheap::parse(file.bytes(), "app.pb").warnings()), Contains("could not be done"));
}
