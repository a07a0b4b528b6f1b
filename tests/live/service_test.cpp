// Verdicts on real processes, which grow in each of the ways that a service can, and archives as real tools pack them.
#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "support/fixtures.hpp"

using namespace test;
using Catch::Contains;
using nlohmann::json;

namespace {

/// A finished run of tests/programs/growth.cpp.
struct Grown {
  explicit Grown(const std::string& kind)
      : outcome(jeheap_tool(
            {"run", "--out", dumps, "--every", "0", "--report", dir / "page.html", built_file("tests/growth"), kind})) {
    REQUIRE(outcome.code == 0);
  }

  [[nodiscard]] json ask(const std::string& command, const Words& flags = {}) const {
    return json::parse(jeheap_tool(Words{command, dumps, "--json"} + flags).out);
  }
  [[nodiscard]] std::string headline() const {
    return split(outcome.err.substr(outcome.err.find("\n\n") + 2), '\n').at(0);
  }

  TempDir dir;
  std::string dumps = dir / "dumps";
  Outcome outcome;
};

}  // namespace

TEST_CASE("growth outside the heap is found, measured and placed") {
  const auto [kind, part, words] = GENERATE(table<std::string, std::string, std::string>({
      {"mappings", "anonymous", "anonymous mappings"},
      {"shared", "shared", "in /memfd:cache (deleted)"},
      {"threads", "stacks", "thread stacks"},
  }));
  CAPTURE(kind);
  const Grown run(kind);
  CHECK_THAT(run.headline(), Catch::StartsWith("Memory is growing: growth (pid "));
  CHECK_THAT(run.outcome.err, Contains(words));
  const json trend = run.ask("trend");
  CHECK(trend["verdict"] == "growing");
  CHECK(trend["processes"][0]["growth_part"] == part);
  CHECK(trend["growth"] == Approx(36 * mib).epsilon(0.2));
  CHECK(jeheap_tool({"trend", run.dumps, "--fail-above", "20M"}).code == 1);
  CHECK(jeheap_tool({"trend", run.dumps, "--fail-above", "60M"}).code == 0);
}

TEST_CASE("a program that does not grow is called steady, and one that has stopped is not") {
  const Grown quiet("nothing");
  CHECK_THAT(quiet.headline(), Catch::StartsWith("Memory was steady"));
  CHECK_THAT(quiet.outcome.err, Contains("would have escaped"));
  // Its only sample is jemalloc's first, which stands for itself.
  CHECK_THAT(quiet.outcome.err, Contains("Live heap: 80.0 KiB") && Contains("only 1 sample") && Contains("--sample"));
  CHECK_THAT(Grown("idle").headline(), Contains("grew, then levelled off"));
}

TEST_CASE("of several workers, the one that grows is named, and one that cannot be seen is missed aloud") {
  const Grown run("workers");
  CHECK_THAT(run.headline(), Contains("is growing") && Contains("(pid " + run.outcome.out + ')'));
  CHECK_THAT(run.outcome.err, Contains("3 were steady"));
  CHECK_THAT(read_file(run.dir / "page.html"), Contains(run.headline()));
  CHECK_THAT(jeheap_tool({"top", run.dumps}).out, Catch::StartsWith("This is a mean over time and processes"));
  CHECK(run.ask("top", {"--latest"})["total"]["value"] == Approx(40 * mib).epsilon(0.25));
  CHECK(run.ask("top", {"--latest"})["total"]["value"] == Approx(run.ask("top")["latest_total"].get<double>()));

  const Grown blind("blind");
  CHECK_THAT(blind.headline(), Contains("unknown") && Contains("a process left no dump"));
  CHECK_THAT(blind.outcome.err, Contains("sleep (pid " + blind.outcome.out + ')'));
}

TEST_CASE("a command that goes on unprofiled is not called steady") {
  const TempDir dir;
  CHECK_THAT(
      jeheap_tool({"run", "--out", dir.path(), "--every", "50ms", "sh", "-c", "sleep 0.6; exec env -i sleep 5"}).err,
      Contains("unknown whether") && Contains("the dumps ended before the command did"));
  CHECK_THAT(jeheap_tool({"trend", dir.path()}).out, Contains("unknown whether"));
}

TEST_CASE("dumps that a full disk cut short are not called steady later either, unless they say so themselves") {
  SKIP_UNLESS(has_namespaces(), needs_namespaces);
  const bool is_freed = GENERATE(false, true);
  const TempDir dir;
  fs::create_directory(dir / "disk");
  // The dumps are of the shell, which fills the disk itself once there are enough of them.
  const std::string service =
      std::string(
          "until [ -e disk/dumps/jeheap.$$.7.i7.heap ]; do sleep 0.1; done; cat /dev/zero >disk/fill; sleep 1") +
      (is_freed ? "; rm disk/fill; sleep 1" : "") + "; true";
  must_run(
      {"unshare", "-rm", "sh", "-c",
       R"(mount -t tmpfs -o size=4m none disk && "$0" run --out disk/dumps --every 100ms bash -c "$1" && cp -r disk/dumps .)",
       built_file("tools/jeheap"), service},
      {.directory = dir.path()});
  must_run({"tar", "czf", "dumps.tgz", "dumps"}, {.directory = dir.path()});
  CHECK_THAT(jeheap_tool({"trend", dir / "dumps.tgz"}).out, Contains("unknown whether"));
  const json trend = json::parse(jeheap_tool({"trend", dir / "dumps", "--json"}).out);
  CHECK(trend["verdict"] == "unknown");
  CHECK(contains(trend["warning_details"].dump(), "run_incomplete") == !is_freed);
  CHECK(contains(trend["warning_details"].dump(), "No space left") == is_freed);
}

TEST_CASE("a row names the wrapper's caller, and shows each cause behind it") {
  const Grown run("callers");
  CHECK_THAT(run.outcome.err, Contains("was allocated in make_buffer") && Contains("MiB ← for_requests") &&
                                  Contains("MiB ← for_sessions"));
  CHECK(run.ask("trend")["rows"][0]["name"] == "zmalloc");
  CHECK_THAT(jeheap_tool({"top", run.dumps, "--keep-wrappers"}).out, Contains("  zmalloc"));
  for (const char* command : {"trend", "top"}) {
    const json row = run.ask(command, {"--hide-wrappers"})["rows"][0];
    CHECK(row["name"] == "make_buffer");
    CHECK_THAT(row["file"].get<std::string>(), Catch::EndsWith("growth.cpp"));
    CHECK(row["callers"][0] == "for_requests");
    CHECK(row["branches"][1]["callers"][0] == "for_sessions");
    CHECK(row["branches"][1]["share"] == Approx(0.4).margin(0.05));
  }
}

TEST_CASE("a reset at the same rate hides no growth from a trend or a gate") {
  const Grown run("reset");
  CHECK_THAT(run.outcome.err, Contains("is growing") && Contains("the profiler was reset"));
  CHECK(run.ask("trend")["growth"] == Approx(108 * mib).epsilon(0.1));
  std::vector<std::string> dumps = run.ask("trend")["processes"][0]["dumps"];
  const Words diff = {"diff", dumps.front(), dumps.back(), "--fail-above", "50M"};
  CHECK(jeheap_tool(diff).code == 1);
  CHECK_THAT(jeheap_tool(diff).out, !Contains("shrank"));
  CHECK(jeheap_tool(diff + Words{"--ignore", "nothing"}).code == 2);
  CHECK_THAT(jeheap_tool({"top", dumps.back()}).out, Contains("beyond sampling error"));
}

TEST_CASE("a peak inside a realloc does not hide the block that it makes") {
  CHECK_THAT(Grown("realloc").outcome.err, Catch::Matches("[^]*Live heap: 19[23][^]*"));
}

TEST_CASE("archives read as the folders that they were packed from, within the limits") {
  const TempDir dir;
  const Launch here{.directory = dir.path()};
  must_run({"sh", "-c",
            R"(mkdir -p pods/a pods/b && cp "$1" pods/a/1.heap && cp "$1" pods/a/2.heap && cp "$1" "pods/b/x y.heap" &&
               gzip -k pods/a/1.heap && ln -s 2.heap pods/a/latest.heap && cp /bin/sh pods/b/core.1 && echo hi >pods/README &&
               tar cf p.tar pods && tar czf p.tgz pods && tar --zstd -cf p.tar.zst pods && zip -qry p.zip pods &&
               zstd -q pods/a/1.heap -o 1.heap.zst && head -c 700 p.tgz >cut.tgz && tar cf none.tar pods/README &&
               zip -q outer.zip p.tgz && tar cf z.tar 1.heap.zst && mkdir inbox && cp p.zip inbox && yes | head -c 50000000 | zstd -q >bomb.zst)",
            "sh", data_file("real/5.3.0-libgcc.heap")},
           here);
  const auto top = [&](const Words& words) {
    return jeheap_tool(Words{"top", "--json", "--no-symbolize"} + words, here);
  };
  const json one = json::parse(top({"pods/a/1.heap"}).out);
  CHECK(json::parse(top({"1.heap.zst"}).out)["rows"] == one["rows"]);
  CHECK(json::parse(top({"z.tar"}).out)["rows"] == one["rows"]);
  for (const char* input : {"pods", "p.tar", "p.tgz", "p.tar.zst", "p.zip", "outer.zip", "inbox"}) {
    CAPTURE(input);
    const json all = json::parse(top({input}).out);
    CHECK(all["inputs"] == 3);
    CHECK(all["total"]["value"] == Approx(one["total"]["value"].get<double>()));
  }
  CHECK_THAT(top({"cut.tgz"}).err, Contains("error: cut.tgz: "));
  CHECK_THAT(top({"none.tar"}).err, Contains("none.tar: the archive holds no heap dump"));
  CHECK_THAT(top({"bomb.zst", "--max-input", "1M"}).err, Contains("bomb.zst") && Contains("--max-input"));
}
