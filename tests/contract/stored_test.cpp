// Files that a release wrote. They are never edited or made again: every later version must open them, whole.

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "support/fixtures.hpp"
#include "symbolize/cache.hpp"

using namespace test;
using nlohmann::json;

namespace {

fs::path stored(const std::string& name, const std::string& release = "1.0") {
  return source_file("tests/frozen/files") / release / name;
}

// Later versions may add fields and reword sentences. A profile's source and warnings name its path.
void check_covers(const json& now, const json& then, const std::string& where) {
  CAPTURE(where);
  if (then.is_object()) {
    for (const auto& [key, value] : then.items()) {
      REQUIRE(now.contains(key));
      const bool is_prose = key.starts_with("warning") || key == "dumps" || key == "advice" || key == "summary";
      if (!is_prose) check_covers(now[key], value, (where + '.') += key);
    }
  } else if (then.is_array()) {
    REQUIRE(now.size() == then.size());
    for (std::size_t i = 0; i < then.size(); ++i) check_covers(now[i], then[i], where);
  } else if (then.is_number()) {
    CHECK(now.get<double>() == Approx(then.get<double>()).epsilon(1e-9));
  } else {
    CHECK(now == then);
  }
}

void check_json(const std::string& now, const std::string& name, const std::string& release = "1.0") {
  check_covers(json::parse(now), json::parse(read_file(stored(name, release))), name);
}

}  // namespace

TEST_CASE("each stored profile gives the figures, names and facts that it gave then") {
  const std::string name =
      GENERATE("dump.heap", "symbolized.heap", "symbolized-mean.heap", "one.pb.gz", "mean.pb.gz", "diff.pb.gz");
  check_json(jeheap::to_json(jeheap::top(jeheap::load(stored(name)))), name + ".json");
}

TEST_CASE("a stored diff keeps its verdicts, a dump its time, and a forked child's log its own objects") {
  check_json(jeheap::to_json(jeheap::changes(jeheap::load(stored("diff.pb.gz")))), "changes.json");
  for (const char* name : {"dump.heap", "symbolized.heap", "one.pb.gz"}) {
    const auto time = jeheap::load(stored(name)).metadata().time.value_or(std::chrono::system_clock::time_point());
    CHECK(
        contains(read_file(stored("dump.heap")), "time_ns " + std::to_string(time.time_since_epoch().count()) + '\n'));
  }
  check_json(jeheap::to_json(jeheap::lifetimes(jeheap::load_log(stored("child-log.json")))), "lifetimes.json");
  jeheap::Series series;
  for (const char* name : {"one.pb.gz", "dump.heap"}) series.add(jeheap::load(stored(name)));
  check_json(jeheap::to_json(series.trend()), "trend.json");
}

TEST_CASE("the profiles of 1.1 keep their labels, ages and holders, and its series its verdict") {
  const auto check_top = [](const std::string& name, const std::string& ending, const jeheap::Query& query) {
    check_json(jeheap::to_json(jeheap::top(jeheap::load(stored(name, "1.1")), query)), name + ending, "1.1");
  };
  for (const char* name : {"dump.heap", "one.pb.gz", "mean.pb.gz", "holders.pb.gz"}) check_top(name, ".json", {});
  for (const char* name : {"dump.heap", "one.pb.gz", "mean.pb.gz"})
    check_top(name, ".tenants.json", {.by = jeheap::GroupBy::label, .label_key = "tenant"});
  check_top("mean.pb.gz", ".triggers.json", {.by = jeheap::GroupBy::label, .label_key = "trigger"});
  check_json(jeheap::to_json(jeheap::load_series({stored("series", "1.1")}).trend()), "trend.json", "1.1");
}

TEST_CASE("what other tools read is still written as it was") {
  const jeheap::Profile profile = jeheap::load(stored("one.pb.gz"));
  CHECK(jeheap::serialize(jeheap::filter(profile, {}), jeheap::Format::folded) == read_file(stored("one.folded")));
  CHECK(jeheap::to_callgrind(profile) == read_file(stored("one.callgrind")));
  // A picture's look may change, but not what it says.
  for (const std::string& line : split(read_file(stored("one.svg")), '\n')) {
    if (line.starts_with("<g><title>"))
      CHECK(contains(jeheap::to_svg(profile), line.substr(3, line.find("</title>") - 3)));
  }
  for (const std::string& line : split(read_file(stored("one.dot")), '\n')) {
    if (contains(line, " -> ")) CHECK(contains(jeheap::to_dot(profile), line.substr(0, line.find('['))));
  }
  const jeheap::AllocationLog log = jeheap::load_log(stored("child-log.json"), {.keep_objects = true});
  CHECK(jeheap::to_trace(log, jeheap::TraceFormat::json).content == read_file(stored("trace.json")));
  CHECK(jeheap::to_trace(log, jeheap::TraceFormat::fuchsia).content == read_file(stored("trace.fxt")));
}

// Otherwise a new layout under the old extension would be read as wrong names.
TEST_CASE("a stored cache file gives the names that it gave then") {
  const TempDir dir;
  fs::copy(stored("key.names1"), dir.path());
  const jeheap::detail::Answers answers = jeheap::detail::AnswerCache(dir.path(), 1 << 20).load("key");
  REQUIRE(answers.has(0x1130));
  std::string frames;
  for (const auto& frame : answers[0x1130]) {
    for (const auto id : {frame.scope, frame.symbol, frame.fuller_symbol, frame.file})
      (frames += answers.text(id)) += ' ';
    frames += std::to_string(frame.line) + '\n';
  }
  CHECK(frames == "shop:: leaf _ZN4shopL4leafEv leaf.hpp 300\n main  main.cpp 7\n");
}
