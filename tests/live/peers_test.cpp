// Other people's programs read what we write, and we read what they write.

#include <catch2/catch.hpp>
#include <cmath>

#include "support/builds.hpp"
#include "support/simulation.hpp"

using namespace test;
using jeheap::Format;
using jeheap::Metric;
using jeheap::Profile;

namespace {

std::string pprof(const Words& arguments) { return must_run(Words{"go", "tool", "pprof"} + arguments); }

std::string line_with(const std::string& text, std::string_view part) {
  for (const std::string& line : split(text, '\n')) {
    if (contains(line, part)) return line;
  }
  return "nothing in\n" + text;
}

}  // namespace

TEST_CASE("redis's heap agrees with its own count and with jeprof") {
  for (const std::string& allocator : allocators()) {
    const TempDir dir;
    Process server(
        {"redis-server", "--port", "0", "--unixsocket", dir / "socket", "--save", "", "--enable-debug-command", "yes"},
        {.env = {{"LD_PRELOAD", allocator}, {"MALLOC_CONF", "prof:true,prof_final:true,lg_prof_sample:13"}},
         .directory = dir.path()});
    static_cast<void>(server.await_output("to accept connections"));
    const Words client = {"redis-cli", "-s", dir / "socket"};
    must_run(client + Words{"debug", "populate", "250000", "key", "120"});
    const double used = std::stod(line_with(must_run(client + Words{"info", "memory"}), "used_memory:").substr(12));
    must_run(client + Words{"shutdown", "nosave"});
    server.wait();

    const std::string dump = files_in(dir.path(), ".heap").at(0);
    const Profile profile = named(dump);
    const jeheap::Estimate total = profile.total();
    CHECK(used > 45 * mib);
    // Three times the 95% interval, so that chance alone never fails this.
    CHECK(std::abs(total.value - used) < 1.5 * (total.high - total.low));
    CHECK(total.high - total.low < 0.07 * used);
    CHECK(std::abs(total.value - jeprof_total({module_named(profile, "redis").path, dump})) <= 1);
    CHECK(contains(jeheap::top(profile)[0].name, "alloc"));
    // It holds 98%, and at this rate the bound is seven standard deviations below that.
    CHECK(row_named(jeheap::top(profile), "debugCommand").cumulative.value > 0.9 * used);
  }
}

TEST_CASE("a symbolized dump is read by us and by jeprof with no binary present") {
  const TempDir dir;
  const std::string program = build_holder(dir);
  const Words dumps = {take_dump(dir, {program}, allocators().front(), "lg_prof_sample:14,prof_accum:true"),
                       take_dump(dir, {program}, allocators().back(), "lg_prof_sample:14,prof_accum:true")};
  const Profile original = named(dumps[0]);
  REQUIRE(jeheap_tool({"export", "--format", "symbolized", dumps[0], "-o", dir / "one"}).code == 0);
  REQUIRE(jeheap_tool(Words{"export", "--format", "symbolized", "-o", dir / "mean"} + dumps).code == 0);
  fs::remove(program);

  const Profile copy = named(dir / "one");
  for (const Metric metric : {Metric::inuse_space, Metric::alloc_objects})
    CHECK(copy.total(metric).high == Approx(original.total(metric).high));
  CHECK(warnings_of(copy).empty());
  CHECK(jeheap::serialize(copy, Format::folded) == jeheap::serialize(original, Format::folded));
  CHECK(std::abs(jeprof_total({dir / "one"}) - original.total().value) <= 1);
  CHECK(std::isnan(jeheap::load(dir / "mean").total().low));
  for (const char* name : {"one", "mean"}) {
    CHECK(self_of(jeheap::load(dir / name), "shop::inlined_leaf") == 8 * mib);
    CHECK_THAT(line_with(must_run({"jeprof", "--text", dir / name}), "shop::inlined_leaf"),
               Catch::Matches(" +8\\.0 .*"));
  }
}

TEST_CASE("pprof reads our types, inline frames, build ids and threads, and can add names later") {
  const TempDir dir;
  const std::string dump = take_dump(dir, {build_holder(dir)}, allocators().back(), "lg_prof_sample:0,prof_accum:true");
  const Profile profile = named(dump);
  jeheap::save(profile, dir / "named.pb.gz", Format::pprof);
  const std::string raw = pprof({"-raw", "-symbolize=none", dir / "named.pb.gz"});
  CHECK(contains(raw, "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes"));
  CHECK(contains(raw, "PeriodType: space bytes"));
  CHECK(contains(raw, "thread:[t"));
  CHECK_THAT(line_with(raw, module_named(profile, "holder").build_id), Catch::StartsWith("1: "));
  CHECK_THAT(line_with(pprof({"-top", "-unit=B", dir / "named.pb.gz"}), "shop::inlined_leaf"),
             Catch::Matches(" *8388608B .*\\(inline\\)"));

  jeheap::save(jeheap::load(dump), dir / "bare.pb.gz", Format::pprof);
  // The pprof that comes with Go reads only the plainest DWARF.
  CHECK_THAT(line_with(pprof({"-top", "-lines", "-unit=B", dir / "bare.pb.gz"}), "copy_string"),
             Catch::Matches(" *0 .* 1048576B .*holder.cpp:.*"));
  CHECK(self_of(named(dir / "bare.pb.gz"), "shop::inlined_leaf") == 8 * mib);

  // pprof drops what we added; the figures and names must survive that.
  write_file(dir / "again.pb.gz", pprof({"-proto", dir / "named.pb.gz"}));
  CHECK(self_of(jeheap::load(dir / "again.pb.gz"), "shop::inlined_leaf") == 8 * mib);
  CHECK(jeheap::load(dir / "again.pb.gz").total().value == Approx(profile.total().value));
}

TEST_CASE("a saved mean is rounded, not truncated") {
  const TempDir dir;
  jeheap::Merger merger;
  for (std::uint64_t i = 0; i < 49; ++i)
    merger.add(dump_of({{0, {{1024, 1}}}, {1, {{1024, i < 30 ? 1U : 0U}}}}, {.process = i, .interval = 1}));
  jeheap::save(merger.mean(), dir / "mean", Format::pprof);
  CHECK(contains(pprof({"-top", "-sample_index=inuse_objects", "-symbolize=none", dir / "mean"}), "of 2 total"));
}

TEST_CASE("a Go heap profile is read") {
  const TempDir dir;
  must_run({"go", "build", "-o", dir / "program", program_source("heap.go")},
           {.env = {{"GOCACHE", dir / "cache"}, {"GOPROXY", "off"}}});
  const Profile profile = named(write_file(dir / "go.pprof", must_run({dir / "program"})));
  const auto rows = jeheap::top(profile);
  CHECK(rows[0].name == "main.fill");
  CHECK(rows[0].self.value == Approx(128 * mib).epsilon(0.01));
  CHECK(rows[0].self.low > 120 * mib);
  CHECK(profile.has(Metric::alloc_objects));
  CHECK(contains(pprof({"-top", "-unit=B", dir / "go.pprof"}),
                 std::to_string(std::llround(profile.total().value)) + "B total"));
}

TEST_CASE("a damaged pprof file is refused or read, and a cut one always refused") {
  Random random(3);
  const Launch packed{.input = jeheap::serialize(simulate(random_heap(random), random), Format::pprof)};
  const std::string bytes = must_run({"gunzip"}, packed);
  for (std::size_t size = 0; size < bytes.size(); ++size)
    REQUIRE_THROWS_AS(jeheap::parse(bytes.substr(0, size), "x"), jeheap::Error);
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string damaged = bytes;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    try {
      jeheap::to_text(jeheap::top(jeheap::parse(damaged, "x")));
    } catch (const jeheap::Error&) {
      ++refused;
    }
  }
  CHECK(refused > 500);
}

TEST_CASE("a fleet reduced in shards by GNU parallel gives the mean of all") {
  const TempDir dir;
  Random random(5);
  const Heap heap = random_heap(random);
  Words names;
  for (std::uint64_t i = 0; i < 23; ++i) {
    names.push_back(write_file(dir / ("dumps/" + std::to_string(i) + ".heap"),
                               dump_text(sample(heap, random), {.process = i / 2})));
  }
  fs::create_directory(dir / "shards");
  must_run({"parallel", "-N", "5", built_file("tools/jeheap"), "merge", "{}", "-o", "shards/{#}.pb.gz"},
           {.env = {{"PARALLEL_HOME", dir.path()}}, .directory = dir.path(), .input = join(names)});
  CHECK(files_in(dir / "shards").size() == 5);
  const Outcome direct = jeheap_tool({dir / "dumps"});
  CHECK(contains(direct.out, "the mean of 23 dumps"));
  CHECK(jeheap_tool({dir / "shards"}).out == direct.out);
}
