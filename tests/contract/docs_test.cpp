#include <catch2/catch.hpp>
#include <regex>

#include "support/installed.hpp"

using namespace test;

namespace {

std::vector<fs::path> pages() {
  std::vector<fs::path> all = files_in(source_file("docs"), ".md");
  all.push_back(source_file("README.md"));
  return all;
}

Words blocks_of(const std::string& text, const std::string& language) {
  const std::string fence = "```" + language + '\n';
  Words blocks;
  for (std::size_t at = text.find(fence); at != std::string::npos; at = text.find(fence, at + 1))
    blocks.push_back(text.substr(at + fence.size(), text.find("```", at + fence.size()) - at - fence.size()));
  return blocks;
}

// Without what differs from run to run: figures, their units and intervals, sparklines, directories and padding.
std::string essence(const std::string& line) {
  static const std::regex varying(
      "/[^ :]*/|(all but )?exact| to |0x[0-9a-f]+|[-+]?[0-9][0-9.,]*( ?([KMG]i)?B\\b| "
      "(ns|µs|ms|s)\\b|%)?|\xe2\x96[\x81-\x88]| +");
  return std::regex_replace(line, varying, "");
}

// The lines must come in order. One that ends in an ellipsis need only start right, and one of nothing else stands for
// any lines.
void check_output(const Words& expected, const std::string& output) {
  INFO(output);
  Words lines = split(output, '\n');
  std::ranges::transform(lines, lines.begin(), essence);
  auto next = lines.begin();
  for (const std::string& line : expected) {
    const std::string wanted = essence(replaced(line, "…", ""));
    if (wanted.empty()) continue;
    next = std::find_if(next, lines.end(), [&](const std::string& one) {
      return line.ends_with("…") ? one.starts_with(wanted) : one == wanted;
    });
    CAPTURE(line);
    REQUIRE(next++ != lines.end());
  }
  if (expected.empty()) CHECK(output.empty());
}

// The installed build, the examples, and stand-ins for Ray.
Launch workplace(const TempDir& dir) {
  fs::create_symlink(source_file("examples"), dir / "examples");
  const std::string path = join({dir / "bin", installed().prefix / "bin", built_file("examples"),
                                 fs::path(conda_file("python3.12/bin/python3.12")).parent_path(), std::getenv("PATH")},
                                ":");
  for (const std::string program : {"gcs/gcs_server", "raylet/raylet"}) {
    const fs::path copy = dir / ("site-packages/ray/core/src/ray/" + program);
    fs::create_directories(copy.parent_path());
    fs::copy(built_file("tests/ray_process"), copy);
  }
  fs::create_directory(dir / "bin");
  fs::create_symlink(program_source("ray"), dir / "bin/ray");
  return {.env = {{"PATH", path},
                  {"RAY_DIR", dir / "site-packages/ray"},
                  {"PKG_CONFIG_PATH", installed().libraries / "pkgconfig"},
                  {"COLUMNS", "400"}},
          .directory = dir.path()};
}

}  // namespace

TEST_CASE("the docs' C++ examples compile and run") {
  int count = 0;
  for (const fs::path& page : pages()) {
    for (const std::string& code : blocks_of(read_file(page), "cpp")) {
      INFO(page << '\n' << code);
      const TempDir dir;
      fs::create_directory(dir / "dumps");
      for (const char* name : {"dumps/a.heap", "today.heap"}) fs::copy(data_file("forms/symbolized.heap"), dir / name);
      fs::copy(data_file("logs/5.3.0-log.json"), dir / "log.json");
      const bool checks_leaks = contains(code, "leak_check.hpp") || contains(code, "jeheap/gtest");
      Launch launch = workplace(dir);
      must_run({"sh", "-c", "g++ -std=c++20 -Wall -Wextra -Werror \"$0\" -o example $(pkg-config --cflags --libs $1)",
                write_file(dir / "example.cpp", code), checks_leaks ? "jeheap-testing gtest_main" : "jeheap-symbolize"},
               launch);
      if (!checks_leaks) launch.env.insert({{"LD_PRELOAD", allocators()[0]}, {"MALLOC_CONF", "prof:true"}});
      must_run({dir / "example"}, launch);
      ++count;
    }
  }
  CHECK(count >= 5);
}

TEST_CASE("each guide's commands print what it shows") {
  int count = 0;
  for (const fs::path& page : pages()) {
    const std::string text = read_file(page);
    if (contains(text, "$ jeheap run -- python3.12") && conda_file("python3.12/bin/python3.12").empty()) {
      skip(needs_conda);
      continue;
    }
    // One shell runs them all, as a reader's would. Its own children end with it, and that is kept quiet.
    std::string script = "exec 2>&1; trap 'jobs -p | xargs -r kill' EXIT\n";
    std::vector<Words> outputs;
    for (const std::string& line : split(join(blocks_of(text, "console"), ""), '\n')) {
      if (line.starts_with("$ "))
        script += "echo -n $'\\1'\n" + line.substr(2) + '\n', outputs.emplace_back();
      else
        outputs.back().push_back(line);
    }
    if (outputs.empty()) continue;
    CAPTURE(page);
    const TempDir dir;
    const Words printed =
        split(run({"bash", "-c", script + "echo -n $'\\1'; exec &>/dev/null"}, workplace(dir)).out, '\1');
    REQUIRE(printed.size() == outputs.size() + 1);
    for (std::size_t i = 0; i < outputs.size(); ++i, ++count) check_output(outputs[i], printed[i + 1]);
  }
  CHECK(count >= 20);
}
