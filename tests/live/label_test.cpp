// Labels from a real process, by each way that they leave it.

#include <catch2/catch.hpp>

#include "support/targets.hpp"

using namespace test;
using Catch::Contains;

namespace {

std::string labelled() { return built_file("tests/labelled"); }

Launch profiled_by(const std::string& allocator) {
  return {.env = {{"LD_PRELOAD", allocator}, {"MALLOC_CONF", "prof:true"}}};
}

double mib_of_value(const nlohmann::json& table, const std::string& value) {
  return entry_named(table["rows"], value)["self"]["value"].get<double>() / mib;
}

void check_tenants(const Words& command) {
  CAPTURE(command);
  const nlohmann::json tenants = json_of(command + Words{"--by", "label:tenant"});
  CHECK(mib_of_value(tenants, "acme") == Approx(64).margin(1));
  CHECK(mib_of_value(tenants, "globex") == Approx(64).margin(1));
  CHECK(mib_of_value(tenants, "initech") == Approx(32).margin(1));
  CHECK(mib_of_value(tenants, "(no tenant)") == Approx(48).margin(2));
}

}  // namespace

TEST_CASE("labels nest, follow a task to another thread or a coroutine, and leave a dump that jeprof reads") {
  for (const std::string& allocator : allocators()) {
    for (const char* mode : {"tenants", "forked", "ages"}) {
      CAPTURE(allocator, mode);
      const TempDir dir;
      const std::string dump = dir / "now.heap";
      must_run({labelled(), mode, dump}, profiled_by(allocator));
      check_tenants({"top", dump});
      CHECK(mib_of_value(json_of({"top", dump, "--by", "label:query"}), "a \"b\"\n<c>") == Approx(96));
      const nlohmann::json one = json_of({"top", dump, "--label", "tenant=initech"});
      CHECK(one["rows"][0]["name"] == "hold");
      CHECK(one["rows"][0]["ages"].is_array() == (mode == std::string("ages")));
      CHECK(one["warnings"].empty());
      CHECK(jeprof_total({labelled(), dump}) ==
            Approx(jeheap::load(dump, {.scale_first_sample = true}).total().value).margin(8));
    }
  }
}

TEST_CASE("pprof shows the labels of samples and of their dump") {
  const TempDir dir;
  must_run({labelled(), "tenants", dir / "now.heap"}, profiled_by(allocators()[0]));
  REQUIRE(jeheap_tool({"export", "--format", "pprof", dir / "now.heap", "-o", dir / "now.pb.gz"}).code == 0);
  const std::string tags = must_run({"go", "tool", "pprof", "-tags", dir / "now.pb.gz"});
  CHECK_THAT(tags, Catch::Matches("[^]*tenant: Total 160.0MB[^]*64.0MB \\(40.00%\\): globex[^]*"));
  CHECK_THAT(tags, Catch::Matches("[^]*release: Total[^\n]*\n[^\n]*: 1.4\n[^]*"));
  check_tenants({"top", dir / "now.pb.gz"});
}

TEST_CASE("labels reach a diff, a trend under run, a process that is read from outside, and its core") {
  const TempDir dir;
  must_run({labelled(), "diff", dir / "diff.pb.gz"}, profiled_by(allocators()[0]));
  check_tenants({"top", dir / "diff.pb.gz"});

  REQUIRE(jeheap_tool({"run", "--out", dir / "dumps", "--every", "100ms", labelled(), "growing"}).code == 0);
  const nlohmann::json trend = json_of({"trend", dir / "dumps", "--by", "label:tenant"});
  CHECK(entry_named(trend["rows"], "globex")["verdict"] == "growing");
  CHECK(entry_named(trend["rows"], "acme")["values"].back() == Approx(16 * mib));

  const ReadyProcess process({labelled(), "waiting"});
  check_tenants({"top", process.input()});
  check_tenants({"top", process.gcore()});
}

TEST_CASE("values beyond the limit are one row, and a warning says so") {
  const TempDir dir;
  must_run({labelled(), "many", dir / "now.heap"}, profiled_by(allocators()[0]));
  const nlohmann::json table = json_of({"top", dir / "now.heap", "--by", "label:request"});
  CHECK(mib_of_value(table, "9000") == Approx(64));
  CHECK(mib_of_value(table, "(other values)") == Approx(128));
  CHECK_THAT(table["warning_details"].dump(), Contains("label_values_merged"));
}

TEST_CASE("jemalloc's own dump has the same sites, and a warning that it lacks the labels") {
  const TempDir dir;
  const jeheap::Profile profile =
      named(take_dump(dir, {labelled(), "tenants", dir / "unused"}, allocators()[0], "lg_prof_sample:19"));
  CHECK(self_of(profile, "hold") == Approx(208 * mib));
  CHECK_THAT(warnings_of(profile), Contains("lack their labels") && !Contains("memory map"));
}

TEST_CASE("labels are harmless where nothing profiles") { CHECK(run({labelled(), "growing"}).code == 0); }
