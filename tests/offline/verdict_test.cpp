// The verdict on a service, from made-up dumps whose truth is known.
#include <fmt/format.h>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "support/fixtures.hpp"
#include "support/shapes.hpp"
#include "support/simulation.hpp"

using namespace test;
using Catch::Contains;
using jeheap::ServiceVerdict;
using jeheap::TrendVerdict;

namespace {

/// One dump of a process whose every allocation is recorded. Sizes are in MiB.
struct Moment {
  double second = 0;
  std::uint64_t pid = 7;
  double heap = 10;
  double fragmentation = 0;
  double anonymous = 5;
  double file = 5;
  double shared = 0;
  double swap = 0;  ///< Of the anonymous.
  std::string trigger = "timer";
  std::string more_notes = {};
  std::string name = "dump";

  [[nodiscard]] std::string text() const {
    const double resident = heap + fragmentation;
    return dump_text({{0, {bytes_of(heap * mib)}}}, {.interval = 1}) +
           fmt::format(
               "\nJEHEAP_NOTES: 1\ntime_ns {:.0f}\npid {}\nhost h\nmemory {:.0f} {:.0f} {:.0f} {:.0f}\n"
               "kernel {:.0f} {:.0f} {:.0f}\nlabel trigger {}\n{}end\n",
               (1000 + second) * 1e9, pid, heap * mib, resident * mib, resident * mib,
               (resident + anonymous - swap + file + shared) * mib, file * mib, shared * mib, swap * mib, trigger,
               more_notes);
  }
  [[nodiscard]] jeheap::Profile dump() const { return jeheap::parse(text(), name); }
};
using Moments = std::vector<Moment>;

/// Dumps ten seconds apart. `change` gets each, and its number.
Moments timeline(int count, const std::function<void(Moment&, int)>& change = {}, Moments moments = {}) {
  for (int i = 0; i < count; ++i) {
    Moment& moment = moments.emplace_back(Moment{.second = 10.0 * i});
    if (change) change(moment, i);
  }
  return moments;
}

Words save_all(const TempDir& dir, const Moments& moments) {
  Words files;
  for (const Moment& moment : moments)
    files.push_back(write_file(dir / fmt::format("jeheap.{}.{}.heap", moment.pid, moment.second), moment.text()));
  return files;
}

jeheap::Trend judged(const Moments& moments, const jeheap::Query& query = {}) {
  jeheap::Series series(query);
  for (const Moment& moment : moments) series.add(moment.dump());
  return series.trend();
}

bool warns(const jeheap::Trend& trend, std::string_view code) {
  return std::ranges::count(trend.warning_details, code, &jeheap::Warning::code) != 0;
}

}  // namespace

TEST_CASE("each known shape gets its verdict about as often as tools/dev bench finds") {
  for (const Shape& shape : known_shapes()) {
    CAPTURE(shape.name);
    // Two hundred trials put a rate of 95% within 5 points, but for one time in a thousand.
    for (const int dumps : {12, 40}) CHECK(share_right(shape, dumps, dumps == 40, 200) >= shape.target - 0.05);
  }
}

TEST_CASE("each part of RSS can make the verdict, and the pages of files cannot") {
  const auto [figure, part] = GENERATE(table<double Moment::*, std::string>({{&Moment::heap, "profiled"},
                                                                             {&Moment::fragmentation, "fragmentation"},
                                                                             {&Moment::anonymous, "anonymous"},
                                                                             {&Moment::shared, "shared"},
                                                                             {&Moment::file, ""}}));
  CAPTURE(part);
  const jeheap::Trend trend = judged(timeline(11, [figure = figure](Moment& now, int i) { now.*figure += 4 * i; }));
  CHECK(trend.verdict == (part.empty() ? ServiceVerdict::steady : ServiceVerdict::growing));
  CHECK(trend.growth == Approx(part.empty() ? 0 : 40 * mib));
  CHECK(trend.processes[0].growth.part == part);
  CHECK(row_named(trend.processes[0].memory, "rss").per_hour.value_or(0) == Approx(4 * mib * 360));
  for (std::size_t dump = 0; dump < 11; ++dump) {
    double sum = 0;
    for (const jeheap::TrendRow& row : trend.processes[0].memory)
      sum += row.name == "rss" ? -row.values[dump] : row.values[dump];
    CHECK(sum == Approx(0).margin(1));
  }
}

TEST_CASE("a leak that is swapped out as fast as it grows is still a leak") {
  CHECK(judged(timeline(8, [](Moment& now, int i) { now.anonymous += now.swap = 4 * i; })).verdict ==
        ServiceVerdict::growing);
}

TEST_CASE("touching shared pages that another process brought in is no growth") {
  const Moments owner = timeline(8, [](Moment& now, int) { now.shared = 100; });
  CHECK(judged(timeline(
                   8, [](Moment& now, int i) { now.pid = 8, now.shared = 10 * i; }, owner))
            .verdict == ServiceVerdict::steady);
  CHECK(judged(timeline(
                   8, [](Moment& now, int i) { now.pid = 8, now.shared = 30 * i; }, owner))
            .verdict == ServiceVerdict::growing);
}

TEST_CASE("a steady verdict states a leak that would have been seen") {
  const auto swinging = [](double leak) {
    return judged(timeline(20, [=](Moment& now, int i) { now.anonymous += 30 * (i % 3) + leak * i / 19; }));
  };
  const jeheap::Trend trend = swinging(0);
  REQUIRE(trend.verdict == ServiceVerdict::steady);
  const double least = trend.processes[0].least_visible_leak / mib;
  CHECK(swinging(least).verdict == ServiceVerdict::growing);
  CHECK(swinging(least / 2).verdict == ServiceVerdict::steady);
}

TEST_CASE("what was not seen makes the verdict unknown, and is named") {
  const auto is_unknown_for = [](const jeheap::Trend& trend, std::string_view code) {
    return trend.verdict == ServiceVerdict::unknown && warns(trend, code) &&
           contains(jeheap::to_text(trend), "unknown whether");
  };
  CHECK(is_unknown_for(judged(timeline(4)), "short_series"));
  const Moments parent = timeline(12, [](Moment& now, int) { now.more_notes = "child 8 worker\n"; });
  const auto as_child = [](Moment& now, int) { now.pid = 8; };
  CHECK(is_unknown_for(judged(parent), "process_without_dumps"));
  CHECK(is_unknown_for(judged(timeline(6, as_child, parent)), "process_stopped_dumping"));
  CHECK(judged(timeline(12, as_child, parent)).verdict == ServiceVerdict::steady);
  CHECK(judged(parent, {.labels = {{"process", "7"}}}).verdict == ServiceVerdict::steady);

  jeheap::Series bare;
  for (std::uint64_t i = 0; i < 8; ++i) bare.add(dump_of({{0, {bytes_of(mib)}}}, {.interval = 1, .sequence = i}));
  CHECK(is_unknown_for(bare.trend(), "rss_not_recorded"));
  const auto json = nlohmann::json::parse(jeheap::to_json(bare.trend()));
  CHECK(json["rows"][0]["per_hour"].is_null());
  CHECK(json["processes"][0]["times"][0].is_null());
}

TEST_CASE("a rise in the last dump is too soon to tell") {
  const jeheap::Trend trend = judged(timeline(12, [](Moment& now, int i) { now.heap += i == 11 ? 40 : 0; }));
  CHECK(trend.verdict == ServiceVerdict::stepped);
  CHECK(warns(trend, "too_soon"));
}

TEST_CASE("recorded times order a series and space it, whatever its names") {
  const jeheap::Trend trend = judged(timeline(12, [](Moment& now, int i) {
    now.second = i < 6 ? 100 * i : 500 + i;
    now.heap += now.second / 8;
    now.name = fmt::format("heap-{:02}00.heap", (20 + i) % 24);
  }));
  CHECK(trend.rows[0].verdict == TrendVerdict::growing);
  CHECK(trend.rows[0].per_hour.value_or(0) == Approx(450 * mib));
  CHECK(trend.processes[0].times.front() == 1000);
}

TEST_CASE("a restart with the same pid and layout is a new process") {
  const jeheap::Trend trend = judged(timeline(16, [](Moment& now, int i) {
    now.heap += 5 * (i % 8);
    now.more_notes = fmt::format("started {}\nname redis-server\n", 1 + i / 8);
  }));
  REQUIRE(trend.processes.size() == 2);
  CHECK(trend.processes[1].verdict == ServiceVerdict::growing);
  CHECK(trend.processes[1].name == "redis-server");
}

TEST_CASE("short-lived processes are folded away, unless they pile up") {
  Moments passing = timeline(30);
  Moments staying = passing;
  for (std::uint64_t child = 0; child < 25; ++child) {
    const auto start = 10.0 * static_cast<double>(child);
    passing.push_back({.second = start + 1, .pid = 100 + child, .trigger = "peak"});
    passing.push_back({.second = start + 2, .pid = 100 + child, .heap = 50, .trigger = "exit"});
    for (std::uint64_t i = child; i < 30; ++i)
      staying.push_back({.second = 10.0 * static_cast<double>(i), .pid = 100 + child});
  }
  CHECK(judged(passing).verdict == ServiceVerdict::steady);
  CHECK_THAT(jeheap::to_text(judged(passing)), Contains("25 were short-lived") && !Contains("pid 100"));
  CHECK(judged(staying).verdict == ServiceVerdict::growing);
  CHECK_THAT(jeheap::to_text(judged(staying)),
             Catch::StartsWith("Memory is growing: all processes together") && Contains("26 in the end"));
}

TEST_CASE("workers that leak fast and die are not folded away, and what they gave back is not added up") {
  const jeheap::Trend trend = judged(timeline(
      24, [](Moment& now, int i) { now.pid = 100U + static_cast<unsigned>(i) / 3, now.heap += 70 * (i % 3); },
      timeline(30)));
  CHECK(trend.verdict < ServiceVerdict::unknown);
  CHECK(trend.growth == Approx(140 * mib));
  CHECK_THAT(jeheap::to_text(trend), Contains("gained 140.0 MiB") && Contains("has since ended"));
}

TEST_CASE("growth that no one process shows is found in their total") {
  SECTION("each generation of workers is larger") {
    const jeheap::Trend trend = judged(timeline(
        30,
        [](Moment& now, int i) {
          const int generation = i / 6;
          now.pid = 100U + static_cast<unsigned>(generation), now.heap += 40 * generation;
        },
        timeline(30)));
    CHECK(trend.verdict < ServiceVerdict::unknown);
    CHECK(trend.growth == Approx(160 * mib).epsilon(0.15));
  }
  SECTION("many workers each leak too little to count") {
    Moments all;
    for (std::uint64_t pid = 1; pid <= 24; ++pid)
      all = timeline(20, [&](Moment& now, int i) { now.pid = pid, now.anonymous += 0.1 * i; }, all);
    CHECK(judged(all).verdict == ServiceVerdict::growing);
    CHECK(judged(all).growth == Approx(24 * 1.9 * mib).epsilon(0.25));
  }
  SECTION("but a few more workers of the usual size are no growth") {
    CHECK(judged(timeline(
                     15, [](Moment& now, int) { now.pid = 8, now.second += 150; }, timeline(30)))
              .verdict == ServiceVerdict::steady);
  }
}

TEST_CASE("after a reset, a cache that refills is no leak, and a leak still is") {
  const double leak = GENERATE(0, 3);
  jeheap::Series series;
  for (int i = 0; i < 20; ++i) {
    // Site 0 is constant, site 1 is a cache whose objects are replaced in six dumps, and site 2 leaks.
    const int since = i - 9;
    const auto site = [](int number, double size) { return Stack{number, {bytes_of(size * mib, mib)}}; };
    Heap samples =
        i < 10 ? Heap{site(0, 50), site(1, 24), site(2, 1 + leak * i)} : Heap{site(1, 4 * std::min(since, 6))};
    if (i >= 10 && leak > 0) samples.push_back(site(2, leak * since));
    const std::string notes =
        fmt::format("\nJEHEAP_NOTES: 1\ntime_ns {1}000000000\nmemory {0:.0f} {0:.0f} {0:.0f} {0:.0f}\nend\n",
                    (75 + leak * i) * mib, i + 1);
    series.add(jeheap::parse(dump_text(samples, {.interval = 1}) + notes, "dump"));
  }
  const jeheap::Trend trend = series.trend();
  CHECK(warns(trend, "reset_in_series"));
  CHECK(trend.growth == Approx(19 * leak * mib).margin(mib));
  CHECK_FALSE(row_named(trend.rows, "site1").rose());
  CHECK(row_named(trend.rows, "site2").rose() == (leak > 0));
  CHECK(row_named(trend.rows, "site0").values.back() == Approx(50 * mib).epsilon(0.01));
}

TEST_CASE("a little growth in a run's first seconds is start-up, and more or later growth is not") {
  const auto stepping = [](double size, int at) {
    return judged(timeline(20,
                           [=](Moment& now, int i) {
                             now.second = i, now.heap += i >= at ? size : 0, now.more_notes = "label run 1\n";
                           }))
        .verdict;
  };
  CHECK(stepping(10, 1) == ServiceVerdict::steady);
  CHECK(stepping(30, 1) == ServiceVerdict::stepped);
  CHECK(stepping(10, 5) == ServiceVerdict::stepped);
}

TEST_CASE("the latest dumps add up, without processes that had long ended") {
  const TempDir dir;
  Moments moments = timeline(10, [](Moment& now, int i) { now.heap = 10 * (i + 1); });
  moments = timeline(10, [](Moment& now, int) { now.pid = 8, now.heap = 3; }, moments);
  moments = timeline(3, [](Moment& now, int) { now.pid = 9, now.heap = 500; }, moments);
  for (std::size_t i = 0; i < moments.size(); ++i)
    write_file(dir / fmt::format("{}.heap", moments.size() - i), moments[i].text());
  const jeheap::Profile latest = jeheap::load_subject({dir.path()}, {.latest = true});
  CHECK(latest.total().value == Approx(103 * mib));
  CHECK_THAT(join(latest.warnings()), Contains("left out 1 process ") && Contains("forked from one another"));
  CHECK(jeheap::load_merged({dir.path()}, {.latest = true}).total().value == Approx(103 * mib));
  CHECK_THAT(jeheap::to_text(jeheap::top(jeheap::load_subject({dir.path()}))),
             Contains("2 processes together held 103.0 MiB"));
}

TEST_CASE("a fork that saved its parent's heap and ended is not added to it, and does not rename it") {
  const TempDir dir;
  const auto as_server = [](Moment& now, int i) {
    now.second = i / 4.0, now.pid = 9, now.more_notes = "name server\nstarted 100\n";
  };
  const auto as_saver = [](Moment& now, int i) {
    now.second = 19.4 + i / 4.0, now.pid = 8, now.more_notes = "name saver\nstarted 200\n";
    if (i == 1) now.trigger = "exit";
  };
  save_all(dir, timeline(2, as_saver, timeline(80, as_server)));
  CHECK(jeheap::load_subject({dir.path()}, {.latest = true}).total().value == Approx(10 * mib));
  CHECK(jeheap::load_merged({dir.path()}).name() == "server");
}

TEST_CASE("the mark of a run that went on without dumps makes the verdict unknown, however the dumps are chosen") {
  const TempDir dir;
  const Words dumps = save_all(dir, timeline(12));
  CHECK(jeheap::load_series({dir.path()}).trend().verdict == ServiceVerdict::steady);
  const std::string mark = write_file(dir / "jeheap.5.incomplete", "");
  for (const Words& inputs : {{dir.path().string()}, dumps, dumps + Words{mark}}) {
    for (const jeheap::Query& query : {jeheap::Query{}, {.labels = {{"process", "7"}}}}) {
      const jeheap::Trend trend = jeheap::load_series(inputs, {.query = query}).trend();
      CHECK(trend.verdict == ServiceVerdict::unknown);
      CHECK(std::ranges::count(trend.warning_details, "run_incomplete", &jeheap::Warning::code) == 1);
    }
  }
}

TEST_CASE("many warnings of one kind do not crowd out another that the verdict rests on") {
  const TempDir dir;
  save_all(dir, timeline(12));
  for (int i = 0; i < 60; ++i) write_file(dir / fmt::format("jeheap.{}.incomplete", i), "");
  fs::create_directory(dir / "older");
  write_file(dir / "older/1.heap", Moment{}.text());
  const jeheap::Trend trend = jeheap::load_series({dir.path()}).trend();
  CHECK(warns(trend, "folder_not_read"));
  CHECK(warns(trend, "more_warnings"));
  CHECK(trend.warnings.size() < 60);
}

TEST_CASE("a process that is chosen is not steady if only the others' dumps say that it went unprofiled") {
  const TempDir dir;
  const auto as_worker = [](Moment& now, int) { now.pid = 8; };
  const auto as_master = [](Moment& now, int i) { now.more_notes = i < 8 ? "" : "unprofiled 8 worker sandbox\n"; };
  const Moments moments = timeline(12, as_master, timeline(6, as_worker));
  save_all(dir, moments);
  for (const auto& [pid, verdict] : {std::pair("7", ServiceVerdict::steady), {"8", ServiceVerdict::unknown}}) {
    const jeheap::Query query{.labels = {{"process", pid}}};
    for (const jeheap::Trend& trend :
         {judged(moments, query), jeheap::load_series({dir.path()}, {.query = query}).trend()}) {
      CHECK(trend.verdict == verdict);
      CHECK(warns(trend, "process_not_profiled") == (verdict == ServiceVerdict::unknown));
    }
  }
}

TEST_CASE("a chosen process that has no dump is missed aloud, with the cause if a run has recorded that") {
  const TempDir dir;
  save_all(dir, timeline(12, [](Moment& now, int) { now.more_notes = "unprofiled 8 worker sandbox\n"; }));
  for (const auto& [pid, code] : {std::pair("8", "process_not_profiled"), {"9", "process_not_found"}}) {
    const jeheap::Query both{.labels = {{"process", "7"}, {"process", pid}}};
    const jeheap::Trend trend = jeheap::load_series({dir.path()}, {.query = both}).trend();
    CHECK(trend.verdict == ServiceVerdict::unknown);
    CHECK(warns(trend, code));
  }
  for (const jeheap::InputOptions& alone :
       {jeheap::InputOptions{.query = {.labels = {{"process", "8"}}}}, {.program = "worker"}})
    CHECK_THROWS_WITH(jeheap::load_series({dir.path()}, alone),
                      Contains("(pid 8) was not profiled") && Contains("sandbox"));
}

TEST_CASE("the mark of an incomplete run says nothing of a chosen process that left a dump at its exit") {
  const TempDir dir;
  save_all(dir, timeline(12, [](Moment& now, int i) { now.trigger = i == 11 ? "exit" : "timer"; }));
  write_file(dir / "jeheap.5.incomplete", "");
  CHECK(jeheap::load_series({dir.path()}).trend().verdict == ServiceVerdict::unknown);
  CHECK(jeheap::load_series({dir.path()}, {.query = {.labels = {{"process", "7"}}}}).trend().verdict ==
        ServiceVerdict::steady);
}

TEST_CASE("a program that is chosen is not steady if a process of its name left no dumps") {
  const auto [notes, verdict] = GENERATE(table<std::string, ServiceVerdict>({
      {"child 8 python3\n", ServiceVerdict::unknown},
      {"unprofiled 8 python3 sandbox\n", ServiceVerdict::unknown},
      {"child 8 app.py\n", ServiceVerdict::unknown},
      {"child 8 sleep\nunprofiled 10 sleep static\n", ServiceVerdict::steady},
      {"child 9 python3\n", ServiceVerdict::steady},
  }));
  CAPTURE(notes);
  const TempDir dir;
  const auto as_other_script = [](Moment& now, int) { now.pid = 9, now.more_notes = "name python3%20job.py\n"; };
  const auto as_chosen = [notes = notes](Moment& now, int) { now.more_notes = "name python3%20app.py\n" + notes; };
  save_all(dir, timeline(12, as_chosen, timeline(12, as_other_script)));
  CHECK(jeheap::load_series({dir.path()}, {.program = "python3 app.py"}).trend().verdict == verdict);
}

TEST_CASE("what was held from just after the start until just before the end has not shrunk") {
  const jeheap::Trend trend = judged(timeline(400, [](Moment& now, int i) { now.heap = i % 399 == 0 ? 1 : 9; }));
  CHECK(trend.rows.at(0).verdict == TrendVerdict::steady);
  CHECK(trend.rows.at(0).change == 0);
}

TEST_CASE("a gap that sampling cannot explain gets its likely cause") {
  const auto cause = [](double allocated, const std::string& notes) {
    const std::string text =
        dump_text({{0, {{64 * mib, 1}}}}, {}) +
        fmt::format("\nJEHEAP_NOTES: 1\nmemory {0:.0f} {0:.0f} {0:.0f} {0:.0f}\n{1}end\n", allocated * mib, notes);
    return jeheap::top(jeheap::parse(text, "dump")).memory.value_or(jeheap::RssBreakdown()).unprofiled_cause;
  };
  CHECK(cause(65, "") == "sampling_error");
  CHECK(cause(69, "") == "overhead");
  CHECK(cause(200, "") == "unsampled");
  CHECK(cause(200, "sampling late\n") == "late_activation");
  CHECK(cause(200, "sampling reset\n") == "reset");
  CHECK(cause(200, "label trigger peak\n") == "in_flight");
  CHECK(cause(20, "") == "in_flight");
}

TEST_CASE("a trend's callers are those of the rise, and cumulative rows take in what they call") {
  // Sites 0 and 3 have one caller, and site 1 has another.
  const auto at = [](std::uint64_t i) {
    const auto step = static_cast<double>(i) * mib;
    return dump_of({{0, {bytes_of(step + mib)}}, {3, {bytes_of(2 * step + mib)}}, {1, {bytes_of(90 * mib)}}},
                   {.interval = 1, .sequence = i});
  };
  const auto hide_sites = [](std::string_view name) { return name.starts_with("site"); };
  jeheap::Series by_module({.by = jeheap::GroupBy::module, .hide = hide_sites});
  jeheap::Series cumulative({.cumulative = true});
  for (const std::uint64_t i : {3U, 5U, 0U, 1U, 4U, 2U}) by_module.add(at(i)), cumulative.add(at(i));
  CHECK(by_module.trend().rows.at(0).callers.at(0) == "caller0");
  CHECK(row_named(cumulative.trend().rows, "caller0").change == Approx(15 * mib));
  const jeheap::Changes changes = jeheap::changes(jeheap::diff(at(0), at(5)), {.cumulative = true});
  CHECK(row_named(changes.rows, "caller0").change.value == Approx(15 * mib));
  CHECK(row_named(changes.rows, "caller0").verdict == jeheap::Verdict::grew);
}

TEST_CASE("saved copies of a series give its verdict") {
  const jeheap::Format format = GENERATE(jeheap::Format::pprof, jeheap::Format::symbolized);
  jeheap::Series series;
  for (const Moment& moment :
       timeline(8, [](Moment& now, int i) { now.file += 9 * i, now.more_notes = "name a%20b\n"; }))
    series.add(jeheap::parse(jeheap::serialize(moment.dump(), format), "copy"));
  CHECK(series.trend().verdict == ServiceVerdict::steady);
  CHECK(series.trend().processes[0].name == "a b");
  CHECK(series.trend().processes[0].times.size() == 8);
}
