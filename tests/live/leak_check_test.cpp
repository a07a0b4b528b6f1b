// Runs the suites in tests/programs, which check their own counts, and checks which of their tests fail and how.

#include <catch2/catch.hpp>

#include "support/fixtures.hpp"

using namespace test;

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
    const Outcome leaky = run({program, "[leaks],after the leaks"}, launch);
    INFO(leaky.out);
    CHECK(contains(leaky.out, "test cases: 7 | 1 passed | 6 failed"));
    if (has_lines) CHECK(self_of(jeheap::load(dir / "leaks.pb.gz"), "leak") == 4096);
  }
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
                                   "leaked 1 object, 4,096 bytes, in the test case\n" + place("void leak(") +
                                   "leaked 3 objects, 336 bytes, in leak\n" + place("the loop") +
                                   "  called from the test case\n'"));
}

TEST_CASE("a check that cannot see fails with the cause") {
  const std::string program = suite("gtest_O2");
  const Words one = {program, "--gtest_filter=After.*"};
  const auto [command, variable, value, cause] = GENERATE_COPY(table<Words, std::string, std::string, std::string>({
      {one, "MALLOC_CONF", "lg_prof_sample:19", "too coarse"},
      {one, "MALLOC_CONF", "prof:false", "not enabled at start-up"},
      {one, "MALLOC_CONF", "prof_thread_active_init:false", "turned off for this thread"},
      {one, "LD_PRELOAD", "libasan.so.8", "not serving malloc"},
      {Words{"valgrind", "-q"} + one, "UNUSED", "", "not serving malloc"},
  }));
  const Outcome outcome = run(command, {.env = {{variable, value}, {"ASAN_OPTIONS", "detect_leaks=0"}}});
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.out, Catch::Contains("cannot see") && Catch::Contains(cause));
}
