// Gives each parser its seeds and what the fuzzer has found, and then seeded changes to those.

#include <catch2/catch.hpp>
#include <jeheap/inspect.hpp>
#include <random>

#include "fuzz/targets.hpp"
#include "support/fixtures.hpp"

using namespace test;

TEST_CASE("the seeds of the core target get through all of the readers") {
  const std::string seed = source_file("tests/fuzz/inputs/core") / GENERATE("x86-64", "aarch64");
  const jeheap::Top report = jeheap::top(jeheap::load_process(seed));
  CHECK(report.total.value == 16384);
  CHECK(report[0].ages.has_value());
  CHECK(report.memory.has_value());
  const jeheap::Inspection inspection = jeheap::inspect(seed);
  CHECK(inspection.lost.bytes == 16384);
  CHECK(inspection.holders.at(0).bytes == 128);
  // Neither has a thread pointer.
  CHECK_THAT(join(inspection.warnings), Catch::Contains("gdb 13"));
}

TEST_CASE("no input gives anything but a result or an Error") {
  const std::vector<fs::path> targets = files_in(source_file("tests/fuzz/inputs"));
  CHECK(targets.size() == 14);
  for (const fs::path& target : targets) {
    for (const fs::path& file : files_in(target)) {
      std::mt19937 random(1);
      const std::string original = read_file(file);
      for (int change = 0; change < 100; ++change) {
        std::string bytes = original;
        const std::size_t at = random() % bytes.size();
        if (change % 3 == 1) bytes[at] = static_cast<char>(random());
        if (change % 3 == 2) bytes.erase(at, random() % 40);
        if (change % 3 == 0 && change > 0) bytes.insert(at, original.substr(random() % original.size(), random() % 40));
        CAPTURE(file, change);
        CHECK_NOTHROW(fuzz(target.filename().native(), bytes));
      }
    }
  }
}
