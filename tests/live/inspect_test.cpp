// What is lost and what is held, against heaps of known truth.

#include <jeheap/inspect.hpp>

#include "support/targets.hpp"

using namespace test;
using Catch::Contains;
using nlohmann::json;

namespace {

constexpr std::uint64_t count = 10'000;

Words holders(const std::string& mode, std::uint64_t how_many = count) {
  return {built_file("tests/known_holders"), mode, std::to_string(how_many)};
}

void check_everything(const json& report, bool knows_epoll) {
  // A core does not have what the kernel holds.
  const std::uint64_t lost = (knows_epoll ? 4 : 5) * count;
  CHECK(report["lost"]["objects"] <= lost);
  CHECK(report["lost"]["objects"] >= lost - lost / 1000);
  CHECK(entry_named(report["lost"]["parts"], "cycles")["common"]["type"] == "shop::Peer");
  CHECK(entry_named(report["lost"]["parts"], "indirect")["objects"] ==
        Approx((knows_epoll ? 0.9 : 1.9) * count).epsilon(0.005));
  std::map<std::string, std::pair<std::string, std::uint64_t>> truth = {
      {"shop::sessions", {"global", 8 * count + 1}}, {"shop::server", {"global", 2 * count}},
      {"shop::tagged_list", {"global", count}},      {"shop::interior", {"global", count}},
      {"shop::packed", {"global", count + 1}},       {"shop::first_buffer", {"global", 1}},
      {"shop::second_buffer", {"global", 1}},        {"shop::serve_client", {"stack", count}},
      {"shop::local_list", {"thread_local", count}}, {"anonymous mappings", {"mapping", count}}};
  if (knows_epoll) truth["epoll, in the kernel"] = {"mapping", count};
  for (const auto& [name, expected] : truth) {
    const json holder = entry_named(report["holders"], name);
    CAPTURE(name);
    CHECK(holder["kind"] == expected.first);
    CHECK(holder["objects"] == Approx(static_cast<double>(expected.second)).epsilon(0.002));
  }
  std::uint64_t bytes = report["lost"]["bytes"];
  for (const json& holder : report["holders"]) bytes += holder["bytes"].get<std::uint64_t>();
  CHECK(report["bytes"] == bytes);
  CHECK(entry_named(report["holders"], "shop::server")["parts"][0]["name"] == "shop::server.cache.entries");
  CHECK(report["holders"][0]["parts"][0]["path"][0]["pointers"] > 3 * count);
  CHECK(entry_named(report["types"], "shop::Session")["objects"] == 4 * count);
  CHECK(entry_named(report["types"], "shop::Peer")["objects"] == 2 * count);
}

}  // namespace

TEST_CASE("all that is lost is found, nothing that is held is called lost, and each holder has its name") {
  const std::string allocator = GENERATE(from_range(every_jemalloc()));
  const bool profiles = GENERATE(false, true);
  CAPTURE(allocator, profiles);
  ReadyProcess target(holders("everything"), profiles ? "prof:true,lg_prof_sample:16" : "", allocator);
  const json report = json_of({"inspect", target.input()});
  check_everything(report, true);
  CHECK(report["paused_seconds"] > 0);
  CHECK(report["sites"].empty() == !profiles);
  if (!profiles) return;
  const json session = entry_named(report["sites"], "shop::remember_session");
  CHECK(session["holder"] == "shop::sessions");
  CHECK(session["lost"]["value"] == 0);
  CHECK(entry_named(report["sites"], "shop::parse_header")["lost"]["value"] == Approx(320 * count).epsilon(0.6));
}

TEST_CASE("of two variables that hold the same, the one that has a symbol is named") {
  const auto [stripped, kept] = GENERATE(table<std::string, std::string>(
      {{"_ZN4shop5chainE", "shop::same_chain"}, {"_ZN4shop10same_chainE", "shop::chain"}}));
  const TempDir dir;
  Words command = holders("twice", 50'000);
  const std::string program = dir / "program";
  must_run({"objcopy", "--strip-symbol", stripped, std::exchange(command[0], program), program});
  ReadyProcess target(command);
  const json report = json_of({"inspect", target.input()});
  CHECK(report["holders"][0]["name"] == kept);
  // The owner is the one at the lower address, which the compiler chooses. Its twin's name may be only a cursor's.
  const std::string symbols = must_run({"nm", "-n", built_file("tests/known_holders")});
  const bool owner_is_stripped =
      symbols.find(stripped) == std::min(symbols.find("_ZN4shop5chainE"), symbols.find("_ZN4shop10same_chainE"));
  CHECK(contains(report["warnings"].dump(), "have no names") == owner_is_stripped);
}

TEST_CASE("a core gives the same, and says what it cannot know") {
  ReadyProcess target(holders("everything"));
  const json report = json_of({"inspect", target.gcore()});
  check_everything(report, false);
  CHECK_THAT(report["warnings"].dump(), Contains("epoll"));
  const std::string core = target.kernel_core();
  SKIP_UNLESS(!core.empty(), needs_kernel_cores);
  check_everything(json_of({"inspect", core}), false);
}

TEST_CASE("the text leads from a variable to the bulk, and has nothing that the heap contains") {
  const ReadyProcess target(holders("everything"), "prof:true,lg_prof_sample:16");
  const jeheap::Inspection inspection = jeheap::inspect(target.input());
  const std::string text = jeheap::to_text(inspection);
  CHECK_THAT(
      text,
      Catch::Matches(
          R"([0-9.]+ MiB in [0-9,]+ objects. At least 3\d% is lost.\n[^]*)"
          R"(shop::sessions \(global\) → .* table → 80,000 objects, .*shop::Session\n.*allocated in shop::remember_session  known_holders.cpp:[^]*)"
          R"(nothing: lost\n[^]*in cycles: .*shop::Peer[^]*shop::server.cache.entries \(global\)[^]*lower bound[^]*)"));
  for (const std::string& output : {text, jeheap::to_json(inspection), jeheap::to_html(inspection.profile)})
    CHECK_THAT(output, !Contains("own words"));
  CHECK(inspection.profile.total().value == static_cast<double>(inspection.bytes));
}

TEST_CASE("against a base that was saved in any form, the holder that grew is named") {
  const ReadyProcess target(holders("everything", 2000), "");
  Words bases = {target.dir / "base.json", target.dir / "base.pb.gz"};
  for (const std::string& file : bases + Words{target.dir / "page.html"})
    must_run({built_file("tools/jeheap"), "inspect", target.input(), "-o", file});
  CHECK_THAT(read_file(target.dir / "page.html"), Contains("shop::sessions"));
  CHECK_THAT(must_run({"go", "tool", "pprof", "-top", "-cum", bases[1]}), Contains("shop::sessions"));
  bases.push_back(target.gcore());
  kill(target.process.pid(), SIGUSR1);
  static_cast<void>(target.process.await_output("grown"));
  for (const std::string& base : bases) {
    CAPTURE(base);
    CHECK_THAT(jeheap_tool({"inspect", target.input(), "--base", base}).out, Contains("shop::sessions grew most"));
    const json report = json_of({"inspect", target.input(), "--base", base});
    CHECK(entry_named(report["holders"], "shop::sessions")["change"] == Approx(2000 * (192 + 32)).epsilon(0.01));
    CHECK(entry_named(report["holders"], "shop::server")["change"] == 0);
    CHECK_THAT(report["warnings"].dump(), !Contains("the base is of"));
  }
  // These are of a program that this one has nothing in common with, so all that they held is gone.
  for (const char* stored : {"holders.json", "holders.pb.gz"}) {
    const json report = json_of({"inspect", target.input(), "--base", source_file("tests/frozen/files/1.1") / stored});
    CHECK(entry_named(report["holders"], "shop::orders")["change"] == -41'943'552);
  }
  json other = json::parse(read_file(bases[0]));
  other["name"] = "another";
  write_file(bases[0], other.dump());
  CHECK_THAT(jeheap_tool({"inspect", target.input(), "--base", bases[0]}).err, Contains("the base is of another"));
  CHECK_THAT(jeheap_tool({"inspect", target.input(), "--base", data_file("forms/clean.heap")}).err,
             Contains("what `jeheap inspect` saves"));
  CHECK_THAT(jeheap_tool({"inspect", target.input(), "--max-pause", "1ms"}).err,
             Contains("would stop it for about") && Contains("a core"));
}

TEST_CASE("a local variable is its function's, though a call that has returned left copies of it") {
  const ReadyProcess target(holders("local"), "");
  CHECK(json_of({"inspect", target.input()})["holders"][0]["name"] == "shop::hold_in_local");
}

TEST_CASE("the few objects that pin nearly empty pages are blamed for them") {
  const ReadyProcess target(holders("fragment", 5000), "");
  const json report = json_of({"inspect", target.input()});
  CHECK(entry_named(report["holders"], "shop::recent_ids")["pinned"] == Approx(5000 * 63 * 64).epsilon(0.01));
  CHECK(report["size_classes"][0]["size"] == 64);
  CHECK(report["size_classes"][0]["pinned_by"] == "shop::recent_ids");
  CHECK_THAT(jeheap_tool({"inspect", target.input()}).out, Contains("pins 19.2 MiB of nearly empty pages"));
}

TEST_CASE("threads that are stopped inside jemalloc, and caches that the program made, lose nothing") {
  const std::string allocator = GENERATE(from_range(every_jemalloc()));
  const ReadyProcess target(holders("busy"), GENERATE("", "prof:true,lg_prof_sample:14"), allocator);
  CAPTURE(allocator);
  for (int i = 0; i < 15; ++i)
    CHECK(jeheap::inspect(target.input(), {.symbols = {.symbols_only = true}}).lost.objects == 0);
}

TEST_CASE("an object at or across the start of a GiB is not held by jemalloc's own record of that place") {
  const ReadyProcess target(holders("huge", 1280 << 20), "", GENERATE(from_range(every_jemalloc())));
  CHECK(json_of({"inspect", target.input(), "--max-pause", "5m"})["lost"]["bytes"] == (1280L + 1024) << 20);
}

TEST_CASE("what only a tagged pointer deep into an object holds is called lost, with a warning of how much") {
  const ReadyProcess target(holders("deep_tag"), "");
  const json report = json_of({"inspect", target.input()});
  CHECK(report["lost"]["objects"] == 2 * count + 1);
  const json& warnings = report["warning_details"];
  const auto doubt = std::ranges::find(warnings, "lost_in_doubt", [](const json& one) { return one["code"]; });
  REQUIRE(doubt != warnings.end());
  CHECK((*doubt)["fields"]["bytes"] == (1 << 20) + 48 * count);
  CHECK_THAT(jeheap_tool({"inspect", target.input()}).out,
             Catch::Matches(R"([^]*At least 2\d% is lost, and another 7\d% unless\stagged[^]*)"));
  const std::string saved = target.dir / "saved.pb.gz";
  must_run({built_file("tools/jeheap"), "inspect", target.input(), "-o", saved});
  CHECK_THAT(jeheap_tool({saved}).err, Contains("keeps tags"));
}

TEST_CASE("a chain of ten million objects is followed to its end") {
  const ReadyProcess target(holders("chain", 10'000'000), "");
  const json report = json_of({"inspect", target.input(), "--max-pause", "5m"});
  CHECK(entry_named(report["holders"], "shop::chain")["objects"] == 10'000'000);
  CHECK(report["lost"]["objects"] == 0);
}

TEST_CASE("redis has lost nothing, and then exactly what DEBUG LEAK planted") {
  const TempDir dir;
  const Words client = {"redis-cli", "-s", dir / "socket"};
  const Process server(
      {"redis-server", "--port", "0", "--save", "", "--unixsocket", dir / "socket", "--enable-debug-command", "yes"});
  static_cast<void>(server.await_output("ready to accept"));
  const Words inspect = {"inspect", "pid:" + std::to_string(server.pid()), "--max-pause", "1m"};
  must_run(client + Words{"debug", "populate", "200000"});
  const json clean = json_of(inspect);
  CHECK(clean["lost"]["objects"] == 0);
  CHECK(clean["holders"][0]["name"] == "server");
  CHECK(clean["holders"][0]["objects"] > 600'000);
  must_run(client + Words{"-r", "1000", "debug", "leak", std::string(100, 'x')});
  // This overwrites what the last of those left on the stack.
  must_run(client + Words{"info"});
  const json leaky = json_of(inspect);
  CHECK(leaky["lost"]["objects"] <= 1000);
  CHECK(leaky["lost"]["objects"] >= 990);
}
