// Gives each parser its seeds and what the fuzzer has found, and then seeded changes to those.

#include <catch2/catch.hpp>
#include <random>

#include "fuzz/targets.hpp"
#include "support/fixtures.hpp"

using namespace test;

TEST_CASE("no input gives anything but a result or an Error") {
  const std::vector<fs::path> targets = files_in(source_file("tests/fuzz/inputs"));
  CHECK(targets.size() == 12);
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
