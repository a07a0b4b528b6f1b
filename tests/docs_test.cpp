#include <catch2/catch.hpp>
#include <regex>

#include "support/fixtures.hpp"

using namespace test;

namespace {

std::vector<fs::path> pages() {
  std::vector<fs::path> all = files_in(source_file("docs"), ".md");
  all.push_back(source_file("README.md"));
  return all;
}

}  // namespace

TEST_CASE("the docs' C++ examples compile") {
  int count = 0;
  for (const fs::path& page : pages()) {
    const std::string text = read_file(page);
    for (std::size_t at = text.find("```cpp\n"); at != std::string::npos; at = text.find("```cpp\n", at + 1), ++count) {
      const Outcome outcome = run({"g++", "-std=c++20", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-I",
                                   source_file("include"), "-x", "c++", "-"},
                                  {.input = text.substr(at + 7, text.find("```", at + 7) - at - 7)});
      INFO(page << outcome.err);
      CHECK(outcome.code == 0);
    }
  }
  CHECK(count >= 5);
}

TEST_CASE("every command and flag is in the reference") {
  const std::string reference = read_file(source_file("docs/commands.md"));
  const std::string help = jeheap_tool({"--help"}).out;
  const Words lines = split(help.substr(help.find("Subcommands:\n") + 13), '\n');
  for (auto line = lines.begin(); !line->empty(); ++line) {
    const std::string command = split(*line).at(2);
    CHECK_THAT(reference, Catch::Contains("`jeheap " + command));
    if (command == "jeprof") continue;
    const std::string flags = jeheap_tool({command, "--help"}).out;
    const std::regex flag("--[a-z][a-z_-]+");
    for (std::sregex_iterator match(flags.begin(), flags.end(), flag), end; match != end; ++match) {
      CAPTURE(command, match->str());
      CHECK(contains(reference, match->str()));
    }
  }
}
