#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "support/builds.hpp"
#include "support/simulation.hpp"
#include "support/targets.hpp"

using namespace test;
using nlohmann::json;

namespace {

std::string exact_dump(const TempDir& dir, const std::string& name, std::uint64_t kibibytes) {
  return write_file(dir / name, dump_text({{0, {{1024, kibibytes}}}}, {.process = kibibytes, .interval = 1}));
}

}  // namespace

TEST_CASE("top's JSON follows the contract") {
  const std::string path = data_file("forms/symbolized.heap");
  const json top = json_of({"top", path});
  CHECK(top["schema"] == 1);
  CHECK(top["metric"] == "inuse_space");
  CHECK(top["inputs"] == 1);
  CHECK(top["total"]["low"] < top["total"]["value"]);
  CHECK(top["total"]["high"] > top["total"]["value"]);
  CHECK(top["rows"].size() == 7);
  CHECK(top["rows"][0]["name"] == "parse_header");
  CHECK(top["rows"][0]["self"] == top["rows"][0]["cumulative"]);
  CHECK(top["modules"][0]["path"] == "/opt/demo/server");
  CHECK(top["modules"][0]["status"] == "symbols");
  CHECK(top["warnings"] == json::array());
  CHECK(json_of({path}) == top);
  CHECK(json_of({"-"}, {.input = read_file(path)}) == top);
  CHECK(json_of({"--limit", "1", "--cum", path})["rows"][0]["name"] == "main");
  CHECK(json_of({path, "--focus", "^(?i)LOAD_", "--metric", "inuse_objects"})["total"]["value"] ==
        Approx(4.07).epsilon(0.01));
  CHECK(json_of({path, "--ignore", "parse", "--ignore", "load", "--hide", "Buffer"})["rows"][0]["name"] ==
        "Cursor::operator--");
  CHECK(json_of({path, "--by", "thread", "--thread", "0"})["rows"].size() == 1);
}

TEST_CASE("several inputs are averaged, and the output says so") {
  const TempDir dir;
  const Words dumps = {exact_dump(dir, "a", 10), exact_dump(dir, "b", 30)};
  CHECK(json_of(dumps)["total"]["value"] == 20480);
  CHECK(json_of({dir.path()})["inputs"] == 2);
  CHECK(contains(jeheap_tool(dumps).out, "the mean of 2 dumps"));
}

TEST_CASE("diff's and trend's JSON follow the contract") {
  const TempDir dir;
  const json diff = json_of({"diff", exact_dump(dir, "a", 10), exact_dump(dir, "b", 30), "-o", dir / "saved"});
  CHECK(diff["before"]["value"] == 10240);
  CHECK(diff["after"]["value"] == 30720);
  CHECK(diff["change"] == json{{"value", 20480}, {"low", 20480}, {"high", 20480}});
  CHECK(diff["rows"][0]["change"] == diff["change"]);
  CHECK(diff["rows"][0]["verdict"] == "grew");
  CHECK(json_of({dir / "saved"})["total"] == diff["change"]);
  CHECK(json_of({"diff", dir / "a", dir / "b", "--normalize"})["rows"][0]["verdict"] == "noise");

  for (const std::string& allocator : allocators()) {
    const TempDir series;
    must_run({built_file("examples/leaky_service")},
             {.env = {{"LD_PRELOAD", allocator}, {"MALLOC_CONF", "prof:true,lg_prof_sample:15"}},
              .directory = series.path()});
    const json trend = json_of({"trend", series.path()});
    CHECK(trend["inputs"] == 10);
    CHECK(trend["rows"][0]["name"] == "shop::Service::remember_session");
    CHECK(trend["rows"][0]["verdict"] == "growing");
    CHECK(trend["rows"][0]["values"].size() == 10);
    CHECK(trend["rows"][0]["per_dump"] == Approx(3000 * (2048 + 64)).epsilon(0.2));
  }
}

TEST_CASE("--fail-above gates on what is beyond sampling error") {
  const std::string sampled = data_file("forms/clean.heap");  // 21 MiB, give or take 6
  CHECK(jeheap_tool({sampled, "--fail-above", "10M"}).code == 1);
  CHECK(jeheap_tool({sampled, "--fail-above", "20.5MiB"}).code == 0);
  const TempDir dir;
  const Words growth = {"diff", exact_dump(dir, "a", 10), exact_dump(dir, "b", 30), "--json", "--fail-above"};
  CHECK(jeheap_tool(growth + Words{"20479"}).code == 1);
  CHECK(jeheap_tool(growth + Words{"20k"}).code == 0);
}

TEST_CASE("merge divides before saving, and skips only on request") {
  const TempDir dir;
  exact_dump(dir, "in/a.heap", 10);
  exact_dump(dir, "in/b.heap", 30);
  const Words merge = {"merge", dir / "in", "-o", dir / "out"};
  const auto total = [&](const Words& flags) {
    REQUIRE(jeheap_tool(merge + flags).code == 0);
    return json_of({dir / "out"})["total"]["value"];
  };
  CHECK(total({}) == 20480);
  CHECK(total({"--sum"}) == 40960);
  CHECK(total({"--divide-by", "4"}) == 10240);
  CHECK(total({"--divide_by=0.5"}) == 81920);

  fs::copy(data_file("bad/empty.heap"), dir / "in");
  const std::string before = read_file(dir / "out");
  const Outcome failed = jeheap_tool(merge);
  CHECK(failed.code == 2);
  CHECK(contains(failed.err, "empty.heap"));
  CHECK(read_file(dir / "out") == before);
  CHECK(total({"--skip-unreadable"}) == 20480);
  CHECK(contains(json_of({dir / "out"})["warnings"][0].get<std::string>(), "skipped 1 unreadable input"));
}

TEST_CASE("bad usage and bad input exit 2 with a reason and no result") {
  const TempDir dir;
  const std::string good = fs::path(exact_dump(dir, "good", 1)).filename();
  const auto [arguments, reason] = GENERATE_COPY(table<Words, std::string>({
      {{"top"}, "INPUT"},
      {{"absent.heap"}, "absent.heap: cannot open"},
      {{data_file("bad/cut-between-stacks.heap")}, "--allow-truncated"},
      {{"/bin/true", good}, "--binary"},
      {{good, "--frobnicate"}, "--frobnicate"},
      {{good, "--by", "colour"}, "function|line"},
      {{good, "--limit", "-1"}, "whole number"},
      {{good, "--focus", "("}, "bad pattern"},
      {{good, "--fail-above", "lots"}, "not a size"},
      {{good, "--metric", "alloc_space"}, "prof_accum"},
      {{"diff", good}, "AFTER"},
      {{"diff", good, good, good}, "good"},
      {{"merge", good, "-o", good}, "overwrite an input"},
      {{"merge", good, "-o", "/dev/full"}, "No space"},
      {{"merge", good, "-o", "/absent/out"}, "cannot write"},
      {{"merge", good, "-o", "out", "--divide-by", "0"}, "above zero"},
      {{"merge", good, "-o", "out", "--divide-by", "2", "--sum"}, "excludes"},
  }));
  const Outcome outcome = jeheap_tool(arguments, {.directory = dir.path()});
  CAPTURE(arguments);
  CHECK(outcome.code == 2);
  CHECK(outcome.out.empty());
  CHECK_THAT(outcome.err, Catch::Contains(reason));
}

TEST_CASE("colour appears only on a terminal, and a failed write is an error") {
  const std::string command = built_file("tools/jeheap").string() + ' ' + data_file("forms/symbolized.heap");
  const Words on_terminal = {"script", "-qec", command, "/dev/null"};
  CHECK(contains(must_run(on_terminal), "\x1b[1m"));
  CHECK(!contains(must_run(on_terminal, {.env = {{"NO_COLOR", "1"}}}), "\x1b"));
  CHECK(!contains(must_run({"sh", "-c", command}), "\x1b"));
  CHECK(run({"sh", "-c", command + " >/dev/full"}).code == 2);
}

TEST_CASE("processes and labels are chosen and grouped by flags, and stay in a merge") {
  const TempDir dir;
  const TempDir out;
  for (const auto& [pid, bytes, release] : {std::tuple{"7", "100", "old"}, {"8", "300", "a=b"}}) {
    write_file(dir / (std::string("x.") + pid + ".0.f.heap"),
               replaced(replaced("heap profile: 1: N [0: 0] @ heapprofile\n1: N [0: 0] @ 0x10\n\nJEHEAP_NOTES: "
                                 "1\nlabel release R\nend\n",
                                 "N ", std::string(bytes) + ' '),
                        "R\n", replaced(release, "=", "%3d") + '\n'));
  }
  CHECK(json_of({dir.path(), "--process", "8"})["total"]["value"] == 300);
  CHECK(json_of({dir.path(), "--process", "8", "--process=7"})["total"]["value"] == 200);
  CHECK(json_of({dir.path(), "--label", "release=a=b"})["total"]["value"] == 300);
  CHECK(json_of({dir.path(), "--by", "label:release"})["rows"][1]["name"] == "old");
  const Outcome shares = jeheap_tool({"top", dir.path(), "--by", "process"});
  CHECK_THAT(shares.out, Catch::Contains("150 B  8\n"));
  CHECK_THAT(shares.err, Catch::Contains("shares of a mean") && Catch::Contains("--process"));
  for (const Words& bad :
       {Words{"--by", "label:"}, {"--label", "release"}, {"--process", "9"}, {"--label", "tenant=x"}})
    CHECK(jeheap_tool(Words{"top", dir.path()} + bad).code == 2);

  REQUIRE(jeheap_tool({"merge", dir.path(), "--sum", "--keep-label", "release", "-o", out / "sum"}).code == 0);
  CHECK(json_of({out / "sum", "--by", "process"})["rows"][0]["self"]["value"] == 300);
  CHECK(json_of({out / "sum", "--label", "release=old"})["total"]["value"] == 100);
  CHECK_THAT(must_run({"go", "tool", "pprof", "-symbolize=none", "-tags", out / "sum"}),
             Catch::Contains("(75.00%): 8") && Catch::Contains("(25.00%): old"));
}

TEST_CASE("the tool's messages name flags, and the library's name options") {
  const std::string dump = data_file("forms/clean.heap");
  CHECK_THAT(jeheap_tool({"top", "--no-symbolize", dump}).err,
             Catch::Contains("without --no-symbolize") && !Catch::Contains("Symbolizer"));
  CHECK_THAT(jeheap::top(jeheap::load(dump)).warnings.at(0), Catch::Contains("Symbolizer::symbolize"));
  CHECK_THAT(jeheap_tool({"top", "--max-depth", "1", dump}).err, Catch::Contains("raise --max-depth"));
  CHECK_THAT(error_of([&] { jeheap::load(dump, {.max_depth = 1}); }).what(),
             Catch::Contains("raise LoadOptions::max_depth"));
}

TEST_CASE("an exported pprof file has the frames that a merged one has") {
  const TempDir dir;
  const std::string dump = take_dump(dir, {build_holder(dir)}, allocators()[0]);
  REQUIRE(jeheap_tool({"export", "--format", "pprof", dump, "-o", dir / "exported"}).code == 0);
  REQUIRE(jeheap_tool({"merge", dump, "-o", dir / "merged"}).code == 0);
  const auto rows = json_of({"--keep-std", dir / "exported"})["rows"];
  CHECK(rows[0]["name"].get<std::string>().starts_with("std::"));
  CHECK(rows == json_of({"--keep-std", dir / "merged"})["rows"]);
}
