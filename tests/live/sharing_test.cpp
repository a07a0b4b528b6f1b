// The runtime's users share one process with each other and with their host.

#include <catch2/catch.hpp>

#include <set>

#include "support/builds.hpp"

using namespace test;
using Catch::Contains;

namespace {

Launch preloading(const std::string& allocator, const std::string& options = "") {
  return {.env = {{"LD_PRELOAD", allocator},
                  {"MALLOC_CONF", "prof:true" + options},
                  {"LOG", data_file("logs/5.3.0-log.json")}}};
}

Words sharing(const std::string& mode, const TempDir& dir) { return {built_file("tests/sharing"), mode, dir.path()}; }

Words under_run(const TempDir& dir, const std::string& allocator) {
  return {built_file("tools/jeheap"), "run", "--jemalloc", allocator, "--out", dir.path(), "--"};
}

std::multiset<std::string> labels_in(const TempDir& dir, const std::string& key) {
  std::multiset<std::string> values;
  for (const fs::path& file : files_in(dir.path())) values.insert(jeheap::load(file).metadata().labels.at(key));
  return values;
}

// A made-up frame is in no module.
void check_true_stacks(const fs::path& dump) {
  CAPTURE(dump);
  const jeheap::Profile profile = named(dump, {.symbols_only = true});
  const jeheap::Top rows = jeheap::top(profile);
  CHECK(row_named(rows, "leak_once").self.value == 4 * mib);
  CHECK(row_named(rows, "leak_once").callers == Words{"main"});
  CHECK(row_named(rows, "leak_often").self.value == Approx(1024'000).margin(16));
  CHECK(row_named(rows, "keep_on_purpose").self.value == 2 * mib);
  for (const auto& row : jeheap::top(profile, {.by = jeheap::GroupBy::module, .keep_std = true}))
    CHECK(row.name != "(no module)");
}

}  // namespace

TEST_CASE("run, a monitor, use_libunwind and a leak check work together, in any order") {
  const bool with_run = GENERATE(false, true);
  std::string order = "cmu";
  std::size_t turn = 0;
  do {
    const std::string& allocator = allocators()[turn++ % allocators().size()];
    CAPTURE(order, with_run, allocator);
    // The monitor and `run` have one directory and one prefix too.
    const TempDir dir;
    const Words command = {built_file("tests/together"), order, dir.path()};
    const Outcome outcome =
        with_run ? run(under_run(dir, allocator) + command) : run(command, {.env = {{"LD_PRELOAD", allocator}}});
    INFO(outcome.err);
    CHECK(outcome.code == 0);
    CHECK(outcome.out == "1001 5218304\n");
    const std::multiset<std::string> triggers = labels_in(dir, "trigger");
    CHECK(triggers.count("request") == 1);
    CHECK(triggers.count("signal") == (with_run ? 3 : 1));
    for (const fs::path& dump : files_in(dir.path())) {
      if (jeheap::load(dump).metadata().labels.at("trigger") != "peak") check_true_stacks(dump);
    }
    if (with_run) CHECK_THAT(outcome.err, Contains("8.0 MiB  hold_afterwards") && !Contains("inactive"));
  } while (std::ranges::next_permutation(order).found);
}

TEST_CASE("monitors share a signal with each other and with run, but never take the host's") {
  const TempDir dir;
  CHECK_THAT(must_run(sharing("signal", dir), preloading(allocators()[0])),
             Catch::StartsWith("restored\nsignal 12 already has a handler"));
  CHECK_THAT(must_run(under_run(dir, allocators()[0]) + sharing("signal", dir)),
             Catch::StartsWith("still watched\nsignal 12 already has a handler"));
}

TEST_CASE("taking stacks uses none of the host's descriptors") {
  for (const std::string& allocator : allocators()) {
    const TempDir dir;
    CHECK(must_run(sharing("descriptors", dir), preloading(allocator)) == "0 0\n");
  }
}

TEST_CASE("monitors that share a directory neither overwrite nor delete each other's dumps") {
  const TempDir dir;
  must_run(sharing("directory", dir), preloading(allocators()[0]));
  CHECK(labels_in(dir, "by").count("all") == 50);
  CHECK(labels_in(dir, "by").count("two") == 2);
}

TEST_CASE("nor do two containers that are both pid 1") {
  SKIP_UNLESS(has_namespaces(), needs_namespaces);
  const TempDir dir;
  const Words container =
      Words{"unshare", "-rpf", "--mount-proc", "env", "LD_PRELOAD=libjemalloc.so.2", "MALLOC_CONF=prof:true"} +
      sharing("directory", dir);
  Process first(container);
  must_run(container);
  CHECK(first.wait().code == 0);
  CHECK(labels_in(dir, "by").count("all") == 100);
  CHECK(labels_in(dir, "by").count("two") == 4);
  const Words rows = split(jeheap_tool({"top", "--by", "process", dir.path()}).out, '\n');
  CHECK(std::ranges::count_if(rows, [](const std::string& row) { return contains(row, "  1 ("); }) == 2);
}

TEST_CASE("a monitor can be destroyed in its own callbacks, and leaves no thread or handler") {
  const TempDir dir;
  CHECK(must_run(sharing("callback", dir), preloading(allocators()[0], ",junk:true")) == "2 1\n");
}

TEST_CASE("no call leaves its own memory in the profile") {
  const TempDir dir;
  CHECK(must_run(sharing("results", dir), preloading(allocators()[0], ",lg_prof_sample:0,prof_unbias:false")) ==
        "done\n");
}
