// A process that runs out of memory leaves a dump of its heap at the worst.

#include <catch2/catch.hpp>

#include "support/builds.hpp"

using namespace test;

namespace {

std::string starve(const std::string& mode, const TempDir& dir, const std::string& allocator) {
  return must_run({built_file("tests/starving"), mode, dir.path()},
                  {.env = {{"LD_PRELOAD", allocator}, {"MALLOC_CONF", "prof:true"}}});
}

/// Whether a monitor at 90% dumps, given a cgroup with these files, in which the sizes are bytes.
bool dumps_in_cgroup(const std::string& list, const std::map<std::string, std::string>& files) {
  const TempDir groups;
  const TempDir dir;
  for (const auto& [name, text] : files) {
    fs::create_directories((groups.path() / name).parent_path());
    write_file(groups / name, text + '\n');
  }
  // A machine has only one of the versions, so the service is shown a made-up list of its groups too.
  write_file(groups / "list", list + '\n');
  must_run({"unshare", "-rm", "sh", "-c",
            R"(mount --bind "$0" /sys/fs/cgroup && mount --bind "$0/list" /proc/$$/cgroup && exec "$@")", groups.path(),
            built_file("tests/service"), "share", dir.path()},
           {.env = {{"LD_PRELOAD", allocators()[0]}, {"MALLOC_CONF", "prof:true"}}});
  return !files_in(dir.path()).empty();
}

}  // namespace

TEST_CASE("the threshold follows the fullest cgroup, in both versions, and leaves out reclaimable pages") {
  SKIP_UNLESS(has_namespaces(), needs_namespaces);
  for (const std::string cache : {"inactive_file 0", "inactive_file 200", "active_file 200"}) {
    CAPTURE(cache);
    const bool is_full = cache.ends_with(" 0");
    for (const char* limit : {"memory.max", "memory.high", "a/memory.max"}) {
      const std::string group = fs::path(limit).remove_filename();
      CHECK(dumps_in_cgroup("0::/a/b", {{limit, "1000"},
                                        {"a/b/memory.max", "max"},
                                        {group + "memory.current", "950"},
                                        {group + "memory.stat", cache}}) == is_full);
    }
    for (const bool is_seen : {true, false}) {
      CHECK(dumps_in_cgroup("4:memory:/task/container",
                            {{"memory/memory.limit_in_bytes", is_seen ? "1000" : "9223372036854771712"},
                             {"memory/memory.usage_in_bytes", "950"},
                             {"memory/memory.stat",
                              "total_" + cache + (is_seen ? "" : "\nhierarchical_memory_limit 1000")}}) == is_full);
    }
  }
}

TEST_CASE("dump works from a new_handler, with no memory left, and keeps names and labels") {
  for (const std::string& allocator : allocators()) {
    const TempDir dir;
    starve("new-handler", dir, allocator);
    REQUIRE(files_in(dir.path()).size() == 1);
    const jeheap::Profile profile = named(dir / "last.heap");
    CHECK(self_of(profile, "hoard", {.labels = {{"tenant", "acme"}}}) > 200 * mib);
    CHECK_THAT(warnings_of(profile), Catch::Contains("no memory left"));
  }
}

TEST_CASE("a climb to the limit on address space is dumped again as the room runs out") {
  const TempDir dir;
  starve("limit", dir, allocators()[0]);
  std::vector<double> sizes;
  for (const fs::path& file : files_in(dir.path(), ".heap")) sizes.push_back(self_of(named(file), "hoard"));
  REQUIRE(sizes.size() >= 2);
  CHECK(std::ranges::max(sizes) > std::ranges::min(sizes) + 30 * mib);
}

TEST_CASE("a callback that never returns holds up no dump, and is told its trigger") {
  const TempDir dir;
  CHECK(starve("stalled", dir, allocators()[0]) == "timer");
  const jeheap::Profile last = named(files_in(dir.path(), ".heap").at(1));
  CHECK(last.metadata().labels.at("trigger") == "threshold");
  CHECK(self_of(last, "hoard") == Approx(256 * mib));
}
