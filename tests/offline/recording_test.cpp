// What a process records about itself, and which of its dumps it keeps.
#include <fmt/format.h>

#include <catch2/catch.hpp>

#include "runtime/history.hpp"
#include "runtime/process_record.hpp"
#include "support/fixtures.hpp"

using namespace test;
using namespace jeheap::detail;

namespace {

/// The numbers of the dumps that are left of those taken a second apart.
std::vector<long> kept_of(long count, std::size_t limit, bool thin, const std::function<bool(long)>& is_precious) {
  std::vector<KeptDump> dumps;
  for (long i = 0; i < count; ++i) {
    dumps.push_back({Clock::time_point(std::chrono::seconds(i)), is_precious(i)});
    if (dumps.size() <= limit) continue;
    if (const std::size_t drop = choose_dump_to_drop(dumps, thin); drop < dumps.size())
      dumps.erase(dumps.begin() + static_cast<long>(drop));
  }
  std::vector<long> numbers(dumps.size());
  std::ranges::transform(dumps, numbers.begin(),
                         [](const KeptDump& dump) { return dump.taken.time_since_epoch() / std::chrono::seconds(1); });
  return numbers;
}

}  // namespace

TEST_CASE("thinning keeps the first dump, the newest ones, and the time between") {
  const std::vector<long> kept = kept_of(5000, 40, true, [](long) { return false; });
  REQUIRE(kept.size() == 40);
  CHECK(kept.front() == 0);
  CHECK(kept[30] == 4990);
  for (std::size_t i = 1; i < kept.size(); ++i) CHECK(kept[i] - kept[i - 1] < 5000 / 12);
  CHECK(kept_of(50, 2, true, [](long) { return false; }) == std::vector<long>{0, 49});
  CHECK(kept_of(50, 1, true, [](long) { return false; }) == std::vector<long>{49});
}

TEST_CASE("dumps on the timer do not push out one at a threshold, nor many of those the rest") {
  CHECK(kept_of(50, 3, false, [](long) { return false; }) == std::vector<long>{47, 48, 49});
  CHECK(kept_of(50, 3, false, [](long i) { return i == 5; }) == std::vector<long>{5, 48, 49});
  CHECK(kept_of(50, 1, false, [](long i) { return i == 5; }) == std::vector<long>{5, 49});
  CHECK(kept_of(50, 4, false, [](long i) { return i < 40; }) == std::vector<long>{38, 39, 48, 49});
}

TEST_CASE("a process gets the name that its user knows, and none of its other arguments") {
  const auto [command_line, name, title] = GENERATE(table<std::string, std::string, std::string>({
      {"/usr/bin/redis-server|--requirepass|secret", "redis-server", ""},
      {"/usr/bin/redis-server 127.0.0.1:6379||", "redis-server", ""},
      {"nginx: master process /usr/sbin/nginx -g x", "nginx", "nginx: master process"},
      {"python3.12|-u|-X|dev|/srv/app.py|secret", "python3.12 app.py", ""},
      {"python3|-m|http.server", "python3 http.server", ""},
      {"python3|-c|secret", "python3", ""},
      {"python3|-I|app.py|secret", "python3 app.py", ""},
      {"sh|-ec|secret", "sh", ""},
      {"java|-cp|a.jar:b.jar|-Xmx1g|shop.Main", "java shop.Main", ""},
      {"nodemon|app.js", "nodemon", ""},
      {"", "", ""},
  }));
  DumpFacts facts;
  name_process(replaced(command_line, "|", std::string(1, '\0')), facts);
  CHECK(facts.name == name);
  CHECK(facts.title == title);
}

TEST_CASE("mappings are told apart by kind, and a file's own pages are not counted") {
  const auto entry = [](std::string_view line, int rss, int anonymous) {
    return fmt::format("{}\nRss: {} kB\nAnonymous: {} kB\nSwap: 0 kB\nVmFlags: rd wr\n", line, rss, anonymous);
  };
  DumpFacts facts;
  tally_mappings(entry("1000-2000 ---p 0 00:00 0 ", 0, 0) + entry("2000-9000 rw-p 0 00:00 0 ", 12, 12) +
                     entry("9000-a000 rw-p 0 00:00 0 ", 4, 4) +
                     entry("a000-f000 rw-s 0 fe:01 9    /data/a b.db", 20, 0) +
                     entry("10000-20000 rw-s 0 00:19 9    /dev/shm/x", 64, 0) +
                     entry("30000-40000 rw-p 0 00:00 0    [stack]", 8, 8),
                 1U << 20U, facts);
  CHECK(facts.stacks == 20 * 1024);
  CHECK(facts.mappings.at("/dev/shm/x").used == 64 * 1024);
  CHECK(facts.mappings.at("/data/a b.db").used == 0);
}
