// Runs the suites in tests/programs, which check their own counts, and checks which of their tests fail and how.

#include <catch2/catch.hpp>

#include "support/installed.hpp"

using namespace test;
using Catch::Contains;

namespace {

std::string suite(const std::string& name) { return built_file("tests/leaks_" + name); }

// The system's jemalloc is the one linked; another takes its place by name.
Launch using_allocator(const std::string& allocator, const TempDir& dir) {
  return {.env = {{"LD_LIBRARY_PATH", fs::path(allocator).parent_path()}}, .directory = dir.path()};
}

void check_catch2(const std::string& program, bool has_lines) {
  for (const std::string& allocator : allocators()) {
    CAPTURE(program, allocator);
    const TempDir dir;
    const Launch launch = using_allocator(allocator, dir);
    // Without debug information no pattern can match a file, and an inlined GENERATE looks like the test's own code.
    const Outcome clean = run({program, has_lines ? "~[leaks]" : "~[leaks]~[needs-lines]"}, launch);
    INFO(clean.out << clean.err);
    CHECK(clean.code == 0);
    CHECK_THAT(clean.err, Contains("destroyed before its finish() was called"));
    for (const char* reporter : {"junit", "xml", "compact"}) {
      const Outcome captured = run({program, "output that a reporter*,the framework*", "-r", reporter}, launch);
      INFO(captured.out);
      CHECK(captured.code == 0);
    }
    const Outcome leaky = run({program, "[leaks],after the leaks"}, launch);
    INFO(leaky.out);
    CHECK(contains(leaky.out, "test cases: 7 | 1 passed | 6 failed"));
    if (has_lines) CHECK(self_of(jeheap::load(dir / "leaks.pb.gz"), "leak") == 4096);
  }
}

/// The names in GoogleTest's lines that begin so, and end with a time.
Words tests_marked(const std::string& mark, const std::string& output) {
  Words names;
  for (const std::string& line : split(output, '\n')) {
    if (line.starts_with(mark) && line.ends_with(" ms)")) names.push_back(split(line.substr(mark.size())).at(0));
  }
  return names;
}

Words failed_in(const Outcome& outcome) { return tests_marked("[  FAILED  ] ", outcome.out); }

Outcome run_lost_suite(const std::string& filter, const Launch& launch = {}, const std::string& build = "O2") {
  return run({suite("lost_" + build), "--gtest_filter=" + filter}, launch);
}

std::size_t count_of(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace

TEST_CASE("Catch2 2: each leak fails its own test, and nothing else fails") {
  const std::string build = GENERATE("O0", "O2", "bare");
  check_catch2(suite("catch2_" + build), build != "bare");
}

TEST_CASE("Catch2 3: the same") {
  SKIP_UNLESS(!conda_file("conda/include/catch2").empty(), needs_conda);
  const fs::path conda = conda_file("conda");
  const TempDir dir;
  const std::string libraries = built_file("lib");
  must_run({"g++",
            "-std=c++20",
            "-O1",
            "-g",
            program_source("leaks_catch2.cpp"),
            "-o",
            dir / "suite",
            "-I",
            source_file("include"),
            "-I",
            conda / "include",
            "-L",
            libraries,
            "-ljeheap-testing",
            "-ljeheap-symbolize",
            "-ljeheap",
            "-ljemalloc",
            "-lfmt",
            conda / "lib/libCatch2Main.so",
            conda / "lib/libCatch2.so",
            "-Wl,--allow-shlib-undefined,-rpath," + libraries + ",-rpath," + (conda / "lib").string()});
  check_catch2(dir / "suite", true);
}

TEST_CASE("GoogleTest: each leak fails its own test, and nothing else fails") {
  const std::string program = suite(std::string("gtest_") + GENERATE("O0", "O2", "bare"));
  for (const std::string& allocator : allocators()) {
    const TempDir dir;
    const Outcome outcome = run({program, "--gtest_output=xml"}, using_allocator(allocator, dir));
    INFO(program << '\n' << outcome.out);
    CHECK(outcome.code == 1);
    CHECK(contains(outcome.out, "[  PASSED  ] 5 tests."));
    CHECK(contains(outcome.out, " 6 FAILED TESTS"));
    CHECK(!contains(outcome.out, "[  FAILED  ] Quiet"));
    CHECK(contains(read_file(dir / "test_detail.xml"), R"(tests="12" failures="6")"));
  }
}

TEST_CASE("a failure gives call sites, largest first, without the allocator or the runner") {
  const std::string text = run({suite(std::string("catch2_") + GENERATE("O0", "O2")), "plain", "-r", "compact"}).out;
  const Words source = split(read_file(program_source("leaks_catch2.cpp")), '\n');
  const auto place = [&](std::string_view marker) {
    const auto line = std::ranges::find_if(source, [&](const std::string& one) { return contains(one, marker); });
    return program_source("leaks_catch2.cpp") + ':' + std::to_string(line - source.begin() + 1) + ": ";
  };
  CHECK_THAT(text, Catch::Contains("leaked 4 objects, 4,432 bytes\n" + place("the largest") +
                                   "leaked 1 object, 4,096 bytes, in the test case\n  held by the variable kept\n" +
                                   place("void leak(") + "leaked 3 objects, 336 bytes, in leak\n" + place("the loop") +
                                   "  called from the test case\n  lost: nothing in use points to them\n'"));
}

TEST_CASE("Catch2's main as Debian builds it, with no debug information") {
  const TempDir dir;
  must_run(
      {"sh", "-c",
       R"(g++ -g "$0" -o suite -lCatch2WithMain $(pkg-config --cflags --libs jeheap-testing) && ./suite -r junit && ./suite)",
       write_file(dir / "suite.cpp",
                  "#include <jeheap/catch2.hpp>\n#include <iostream>\n"
                  "TEST_CASE(\"empty\") { REQUIRE(true); }\n"
                  "TEST_CASE(\"prints\") { std::cout << std::string(100, 'x'); }\n")},
      {.env = installed().finding().env, .directory = dir.path()});
  SUCCEED();
}

TEST_CASE("lost mode: each leak fails its own test, and nothing that is held fails any") {
  const std::string build = GENERATE("O0", "O2", "static");
  Words builds_of_jemalloc = build == "O2" ? allocators() : Words{allocators()[0]};
  if (build == "O2" && !jemalloc_variant("5.3.1").empty()) builds_of_jemalloc.push_back(jemalloc_variant("5.3.1"));
  for (const std::string& allocator : builds_of_jemalloc) {
    const TempDir dir;

    const Outcome outcome = run_lost_suite("*", using_allocator(allocator, dir), build);
    INFO(build << ' ' << allocator << '\n' << outcome.out << outcome.err);
    const Words failed = failed_in(outcome);
    CHECK(failed.size() == 19);
    CHECK_THAT(outcome.out, Contains("leaked 300,001 objects"));
    for (const std::string& name : failed) CHECK(name.starts_with("Leaks"));
    CHECK_THAT(outcome.out, Contains("\nallocated by fopen, for\n") && Contains("\nallocated by regcomp, for\n"));
    CHECK(count_of(outcome.out, "outside any one test") == 1);
    CHECK_THAT(outcome.out,
               Contains("in the set-up or tear-down of the suite SetUpLoses") && Contains(" 1 FAILED TEST SUITE\n"));
    // The static jemalloc is Debian's, which on aarch64 knows none of our four settings for the profiler.
    const std::size_t complaints = !is_x86_64 && build == "static" ? 4 : 0;
    CHECK(count_of(outcome.err, "<jemalloc>: Invalid conf pair") == complaints);
    CHECK((complaints == 0 ? outcome.err.size() : count_of(outcome.err, "\n")) == complaints);
    CHECK(outcome.code == 1);
  }
}

TEST_CASE("live mode passes what initialisers, the C library and other threads keep, and fails what is lost too") {
  const Outcome outcome =
      run_lost_suite("Lazy.*:Held.ByAGlobal:Leaks.InAStatics*:Leaks.Drops*", {.env = {{"JEHEAP_LEAKS", "live"}}});
  INFO(outcome.out);
  CHECK(failed_in(outcome) == Words{"Held.ByAGlobal", "Leaks.InAStaticsInitialiser", "Leaks.DropsAnOlderObject"});
  CHECK_THAT(outcome.out, Contains("held by the variable global\nnote: all of this is still held"));
}

TEST_CASE("the search at exit bears a thread that is still there") { CHECK(run_lost_suite("Held.*").code == 0); }

TEST_CASE("an object that only the end of a buffer points to is no all-clear") {
  const Outcome lost = run_lost_suite("Doubtful.*", {.env = {{"LOSE_BEHIND_VECTOR", "1"}}});
  CHECK(lost.code == 0);
  CHECK_THAT(lost.err, Contains("1 object may be lost"));
  CHECK_THAT(run_lost_suite("Doubtful.*", {.env = {{"LOSE_BEHIND_VECTOR", "1"}, {"IN_A_BLOCK", "1"}}}).err,
             Contains("a leak check: 1 object may be lost"));
  CHECK_THAT(run_lost_suite("Doubtful.*", {.env = {{"LOSE_BEHIND_VECTOR", "1"}, {"JEHEAP_LEAKS", "live"}}}).out,
             Contains("the end of a buffer"));
}

TEST_CASE("the report says when a tagged pointer may hold what it calls lost, and only then") {
  for (const char* mode : {"lost", "live"}) {
    const Outcome outcome = run_lost_suite("Tagged.*", {.env = {{"TAG_DEEP", "1"}, {"JEHEAP_LEAKS", mode}}});
    INFO(outcome.out);
    CHECK(failed_in(outcome) == Words{"Tagged.PointsDeepIntoItsObject", "Tagged.LosesAnObjectOfTheSameSize"});
    const std::size_t second = outcome.out.find("Tagged.LosesAnObjectOfTheSameSize");
    CHECK_THAT(outcome.out.substr(0, second), Contains("If that is a tagged pointer"));
    CHECK_THAT(outcome.out.substr(second), !Contains("tagged pointer"));
  }
}

TEST_CASE("jemalloc's thread-local record of a GiB holds no object that starts it or lies across its start") {
  const std::string build = GENERATE("O2", "static");
  CHECK_THAT(run_lost_suite("Huge.*", {.env = {{"LOSE_HUGE", "1"}}}, build).out, Contains("leaked 4 objects"));
}

TEST_CASE("a leak before main is reported once, against the run") {
  for (const std::string mode : {"lost", "live"}) {
    const Outcome outcome =
        run_lost_suite("Lazy.Init*:After.*", {.env = {{"LOSE_BEFORE_MAIN", "1"}, {"JEHEAP_LEAKS", mode}}});
    INFO(outcome.out << outcome.err);
    CHECK(failed_in(outcome).empty());
    CHECK(count_of(outcome.out + outcome.err, "in lose_in_initialiser") == 1);
    CHECK(outcome.code == (mode == "lost" ? 1 : 0));
  }
}

TEST_CASE("on a large heap, new and shallow leaks still fail their tests, and a deep one says how to find its own") {
  Launch launch{.env = {{"LARGE_HEAP", "1"}, {"DROP_DEEP", "1"}}};
  const std::string filter = "Held.ByAGlobal:Leaks.New:Leaks.Drops*:Deep.*:After.*";
  const Outcome outcome = run_lost_suite(filter, launch);
  INFO(outcome.out << outcome.err);
  CHECK(failed_in(outcome) == Words{"Leaks.New", "Leaks.DropsAnOlderObject"});
  CHECK_THAT(outcome.out + outcome.err, Contains("1,024 bytes") && Contains("JEHEAP_LEAK_SEARCH=complete"));
  CHECK(run_lost_suite("Deep.*", launch).code == 1);
  launch.env["JEHEAP_LEAK_SEARCH"] = "complete";
  CHECK(failed_in(run_lost_suite(filter, launch)) ==
        Words{"Leaks.New", "Leaks.DropsAnOlderObject", "Deep.DropsTheEndOfTheList"});
}

TEST_CASE("the environment chooses the mode, and a wrong value is refused") {
  const auto with_mode = [](const char* mode) {
    return run_lost_suite("Leaks.New", {.env = {{"JEHEAP_LEAKS", mode}}});
  };
  CHECK(with_mode("off").code == 0);
  CHECK(with_mode("off").err.empty());
  CHECK(with_mode("report").code == 0);
  CHECK_THAT(with_mode("report").err, Catch::StartsWith("jeheap: Leaks.New: leaked 1 object"));
  CHECK(with_mode("Lost").code == 1);
  CHECK_THAT(with_mode("Lost").out, Contains("Set it to live, lost, report or off"));
  CHECK_THAT(run_lost_suite("After.*", {.env = {{"JEHEAP_SUPPRESSIONS", "absent.supp"}}}).out,
             Contains("absent.supp: cannot read"));
}

TEST_CASE("a run writes the suppressions that make it green, and they hide no other leak") {
  const TempDir dir;
  const Launch writing{.env = {{"JEHEAP_WRITE_SUPPRESSIONS", dir / "known.supp"}}};
  for (const char* filter : {"Leaks.Stream:Leaks.InAStatics*", "Leaks.Stream:SetUpLoses.*"})
    CHECK(run_lost_suite(filter, writing, "O0").code == 0);
  const Words lines = split(read_file(dir / "known.supp"), '\n');
  CHECK(Words(lines.begin() + 1, lines.end()) ==
        Words{"leak:^Leaks_Stream_Test::TestBody$", "leak:^lose_in_initialiser$", "leak:^SetUpLoses::SetUpTestSuite$"});
  const Outcome outcome = run_lost_suite("Leaks.Stream:Leaks.New:Leaks.InAStatics*:SetUpLoses.*",
                                         {.env = {{"JEHEAP_SUPPRESSIONS", dir / "known.supp"}}}, "O0");
  CHECK(failed_in(outcome) == Words{"Leaks.New"});
  CHECK(!contains(outcome.out, "outside any one test"));
}

TEST_CASE("a suppression for a leak inside a system library names its caller, and not the library") {
  const TempDir dir;
  write_file(dir / "suite.cpp",
             "#include <zlib.h>\n#include <jeheap/gtest_lost.hpp>\n"
             "TEST(Zip, Open) { z_stream stream = {}; EXPECT_EQ(deflateInit(&stream, 1), Z_OK); }\n");
  Launch launch{.env = installed().finding().env, .directory = dir.path()};
  launch.env["JEHEAP_WRITE_SUPPRESSIONS"] = "known.supp";
  must_run(
      {"sh", "-c", "g++ suite.cpp -o suite -lz $(pkg-config --cflags --libs jeheap-testing gtest_main) && ./suite"},
      launch);
  CHECK_THAT(read_file(dir / "known.supp"), Catch::EndsWith(".\nleak:^Zip_Open_Test::TestBody$\n"));
}

TEST_CASE("doctest and Boost.Test") {
  for (const std::string mode : {"lost", "live"}) {
    const Launch launch{.env = {{"JEHEAP_LEAKS", mode}}};
    const Outcome doctest = run({suite("doctest")}, launch);
    const Outcome boost = run({suite("boost"), "--report_level=short", "--report_sink=stdout"}, launch);
    INFO(doctest.out << doctest.err << boost.out << boost.err);
    CHECK(doctest.code == 1);
    CHECK_THAT(doctest.out, Contains(mode == "lost" ? "5 | 3 passed | 2 failed" : "5 | 2 passed | 3 failed") &&
                                Contains("112 bytes, in the test case"));
    CHECK_THAT(run({suite("doctest"), "-r=junit"}, launch).out, Contains("112 bytes, in the test case"));
    CHECK(boost.code != 0);
    CHECK_THAT(boost.out, Contains(mode == "lost" ? "2 test cases out of 5 failed" : "3 test cases out of 5 failed") &&
                              Contains("inner/loses_in_a_fixture\": leaked 1 object, 112 bytes"));
  }
}

TEST_CASE("a test in C") {
  const TempDir dir;
  must_run(
      {"sh", "-c",
       R"(gcc -std=c99 -O2 -g -Wall -Wextra -Wpedantic -Werror "$0" -o "$1" $(pkg-config --cflags --libs jeheap-testing))",
       program_source("leaks.c"), dir / "leaks"},
      installed().finding());
  const Outcome outcome = run({dir / "leaks"});
  CHECK(outcome.out == "3\n2\n");
  CHECK_THAT(outcome.err,
             Contains("in keep_one_of_three") && Contains("2 lost, and the rest held by the variable held"));
}

TEST_CASE("the tracker's stacks are libgcc's") {
  CHECK(std::stoi(must_run({built_file("tests/tracked_stacks")})) > 20'000);
}

TEST_CASE("a check sees, whatever jemalloc's profiler is set to") {
  const std::string options = GENERATE("lg_prof_sample:19", "prof:false", "prof_active:true", "tcache:false,junk:true");
  CHECK(failed_in(run_lost_suite("Held.*:Leaks.New", {.env = {{"MALLOC_CONF", options}}})) == Words{"Leaks.New"});
}

TEST_CASE("a check that cannot see fails with the cause") {
  const Words one = {suite("gtest_O2"), "--gtest_filter=After.*"};
  for (const Outcome& outcome :
       {run(one, {.env = {{"LD_PRELOAD", "libasan.so.8"}, {"ASAN_OPTIONS", "detect_leaks=0"}}}),
        run(Words{"valgrind", "-q"} + one)}) {
    CHECK(outcome.code == 1);
    CHECK_THAT(outcome.out, Contains("cannot see") && Contains("not serving malloc"));
    CHECK(outcome.err.empty());
  }
}
