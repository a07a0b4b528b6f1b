// Modules of one process whose file names are the same, or the same but for their versions.

#include <fmt/format.h>

#include <catch2/catch.hpp>

#include "support/fixtures.hpp"

using namespace test;
using jeheap::Profile;

namespace {

struct Library {
  std::string path;
  int bytes;
  std::string build_id;
  int pages = 1;
};

// Every library allocates at the same offset.
Profile dump_with(const std::vector<Library>& libraries) {
  std::string stacks;
  std::string maps =
      "00401000-00402000 r-xp 00001000 08:01 1 /opt/server\n"
      "7ffd01000000-7ffd01021000 rw-p 00000000 00:00 0 [stack]\n";
  std::string notes = "pid 7\n";
  int total = 0;
  unsigned start = 0x10000000;
  for (const auto& [path, bytes, build_id, pages] : libraries) {
    start += 0x100000;
    total += bytes;
    if (bytes != 0) stacks += fmt::format("1: {} [0: 0] @ {:#x} 0x401010\n", bytes, start + 0x10);
    maps += fmt::format("{:x}-{:x} r-xp 00001000 08:01 {} {}\n", start, start + 0x1000U * static_cast<unsigned>(pages),
                        start, path);
    if (!build_id.empty()) notes += fmt::format("build_id {:#x} {}\n", start, build_id);
  }
  return jeheap::parse(
      fmt::format("heap profile: 2: {} [0: 0] @ heapprofile\n{}\nMAPPED_LIBRARIES:\n{}\nJEHEAP_NOTES: 1\n{}end\n",
                  total, stacks, maps, notes),
      "x");
}

std::string rows_of(const Profile& profile) {
  std::string text;
  for (const auto& row : jeheap::top(profile)) {
    if (row.self.value != 0) text += fmt::format("{} {}; ", row.name, row.self.value);
  }
  return text;
}

Profile reloaded(const Profile& profile) {
  return jeheap::parse(jeheap::serialize(profile, jeheap::Format::pprof), "saved");
}

}  // namespace

TEST_CASE("two modules with one base name are two modules") {
  const auto [first, second, first_name, second_name] =
      GENERATE(table<std::string, std::string, std::string, std::string>({
          {"/opt/a/plugin.so", "/opt/b/plugin.so", "a/plugin.so", "b/plugin.so"},
          {"/v1/lib/x.so", "/v2/lib/x.so", "v1/lib/x.so", "v2/lib/x.so"},
          {"/lib/libssl.so.1.1", "/lib/libssl.so.3", "libssl.so.1.1", "libssl.so.3"},
          {"/lib/x.so (deleted)", "/lib/x.so", "x.so (deleted)", "x.so"},
      }));
  const auto [first_id, second_id, pages] =
      GENERATE(table<std::string, std::string, int>({{"", "", 1}, {"", "", 2}, {"aa", "bb", 1}, {"aa", "aa", 1}}));
  CAPTURE(first, first_id, second_id, pages);
  const Profile dump = dump_with({{first, 100, first_id}, {second, 20, second_id, pages}});
  const std::string both = fmt::format("{}+0x1010 100; {}+0x1010 20; ", first_name, second_name);
  jeheap::Merger twice;
  twice.add(dump), twice.add(dump);
  for (const Profile& profile : {dump, reloaded(dump), reloaded(twice.mean())}) {
    CHECK(rows_of(profile) == both);
    CHECK(jeheap::diff(profile, profile).empty());
  }
  // Memory that moves from one to the other is a fall and a rise, and no sign of a rebuild.
  const Profile moved = reloaded(jeheap::diff(dump_with({{first, 100, first_id}, {second, 0, second_id, pages}}),
                                              dump_with({{first, 0, first_id}, {second, 20, second_id, pages}})));
  CHECK(rows_of(moved) == replaced(both, " 100", " -100"));
}

TEST_CASE("a module is the same before and after its namesake is loaded, and a rebuild of one is still seen") {
  const Profile alone = dump_with({{"/opt/a/plugin.so", 100, "aa"}});
  const Profile both = dump_with({{"/opt/a/plugin.so", 100, "aa"}, {"/opt/b/plugin.so", 20, "bb"}});
  CHECK(rows_of(jeheap::diff(alone, both)) == "b/plugin.so+0x1010 20; ");
  const Profile rebuilt = dump_with({{"/opt/a/plugin.so", 100, "cc"}, {"/opt/b/plugin.so", 20, "bb"}});
  CHECK_THAT(error_of([&] { jeheap::diff(both, rebuilt); }).what(),
             Catch::StartsWith("/opt/a/plugin.so: the two sides come from different builds"));
}

TEST_CASE("a row of a series goes on when its module's namesake is loaded") {
  jeheap::Series series;
  series.add(dump_with({{"/opt/a/plugin.so", 100, "aa"}}));
  series.add(dump_with({{"/opt/a/plugin.so", 200, "aa"}, {"/opt/b/plugin.so", 20, "bb"}}));
  const jeheap::Trend trend = series.trend();
  REQUIRE(trend.processes.size() == 1);
  std::map<std::string, std::vector<double>> rows;
  for (const auto& row : trend.rows) rows[row.name] = row.values;
  CHECK(rows == decltype(rows){{"a/plugin.so+0x1010", {100, 200}}, {"b/plugin.so+0x1010", {0, 20}}});
}

TEST_CASE("a page says how many warnings about modules it left out, and a table has them all") {
  std::vector<Library> libraries;
  libraries.reserve(150);
  for (int i = 0; i < 150; ++i) libraries.push_back({fmt::format("/absent/lib{}.so", i), 100, ""});
  const Profile dump = dump_with(libraries);
  const std::size_t count = jeheap::top(dump).warnings.size();
  CHECK(count == 151);  // The program has no names either.
  CHECK_THAT(jeheap::to_html(dump), Catch::Contains("51 more warnings about modules left out"));
}
