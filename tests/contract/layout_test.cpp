#include <catch2/catch.hpp>
#include <regex>
#include <set>

#include "../tools/cli/flag_names.hpp"
#include "model/warning_texts.hpp"
#include "support/fixtures.hpp"

using namespace test;

namespace {

// What each module may include directly. It may also include whatever those may.
const std::map<std::string, Words>& uses() {
  static const std::map<std::string, Words> table = {
      {"base", {}},
      {"model", {"base"}},
      {"formats", {"model"}},
      {"analysis", {"model"}},
      {"symbolize", {"model"}},
      {"report", {"analysis"}},
      {"annotate", {"symbolize", "report"}},
      {"inputs", {"formats", "analysis"}},
      {"runtime", {"formats"}},
      {"process", {"runtime"}},
      {"retention", {"base"}},
      {"inspect", {"process", "retention", "symbolize", "report"}},
      {"capture", {"process"}},
      {"preload", {"runtime"}},
      {"http", {"capture", "report"}},
      {"testing", {"capture", "retention", "symbolize", "report"}},
      {"launch", {"process", "symbolize", "inputs"}},
      {"watch", {"launch", "report"}},
      {"api", {"launch", "annotate", "inspect", "http"}},
  };
  return table;
}

// The module that implements each public header.
std::string owner_of(const std::string& header) {
  static const std::map<std::string, std::string> owners = {
      {"error", "base"},         {"allocation_log", "model"}, {"lifetimes", "analysis"}, {"trace", "report"},
      {"export", "base"},        {"profile", "model"},        {"io", "formats"},         {"query", "analysis"},
      {"top", "analysis"},       {"diff", "analysis"},        {"merge", "analysis"},     {"trend", "analysis"},
      {"monitor", "capture"},    {"doctor", "launch"},        {"warning", "base"},       {"capture", "runtime"},
      {"leak_check", "testing"}, {"each_test", "testing"},    {"label", "capture"},      {"samples", "api"},
      {"jeheap", "api"}};
  const auto found = owners.find(header);
  return found == owners.end() ? header : found->second;
}

bool may_use(const std::string& module, const std::string& other) {
  return module == other ||
         std::ranges::any_of(uses().at(module), [&](const std::string& next) { return may_use(next, other); });
}

std::vector<fs::path> sources_under(const fs::path& directory) {
  std::vector<fs::path> files;
  for (const fs::path& file : fs::recursive_directory_iterator(directory)) {
    if (file.native().ends_with("pp")) files.push_back(file);
  }
  return files;
}

/// The first group of each match in the library's strings.
std::set<std::string> matches_in_library(const std::string& needle, const std::string& pattern) {
  std::set<std::string> found;
  const std::regex expression(pattern);
  for (const fs::path& file : sources_under(source_file("lib"))) {
    for (const std::string& line : split(read_file(file), '\n')) {
      if (!contains(line, needle) || !contains(replaced(line, "'\"'", ""), "\"") || contains(line, "// ")) continue;
      for (std::sregex_iterator match(line.begin(), line.end(), expression), end; match != end; ++match)
        found.insert(match->str(1));
    }
  }
  return found;
}

std::set<std::string> modules_included_by(const fs::path& file, bool with_public) {
  std::set<std::string> modules;
  for (const std::string& line : split(read_file(file), '\n')) {
    if (line.starts_with("#include \"") && contains(line, "/")) modules.insert(line.substr(10, line.find('/') - 10));
    if (line.starts_with("#include <jeheap/") && with_public)
      modules.insert(owner_of(line.substr(17, line.find('.') - 17)));
  }
  return modules;
}

}  // namespace

TEST_CASE("data flows one way through the modules") {
  for (const fs::path& directory : files_in(source_file("lib"))) {
    if (!fs::is_directory(directory) || directory.filename() == "packaging") continue;
    for (const fs::path& file : sources_under(directory)) {
      for (const std::string& other : modules_included_by(file, true)) {
        CAPTURE(file, other);
        CHECK(may_use(directory.filename(), other));
      }
    }
  }
}

TEST_CASE("the tool uses the public interface, and of the rest only plumbing and what starts programs") {
  const std::set<std::string> allowed = {"base", "jeprof", "launch", "watch"};
  for (const fs::path& file : files_in(source_file("tools/cli"), "pp")) {
    CAPTURE(file);
    for (const std::string& module : modules_included_by(file, false))
      CHECK((allowed.contains(module) || (module == "model" && contains(read_file(file), "model/warnings.hpp"))));
  }
}

TEST_CASE("the modules behind the boundary export nothing, so no call can go around it") {
  for (const char* module : {"model", "formats", "analysis", "symbolize", "report", "annotate", "inputs", "launch",
                             "process", "watch", "retention", "inspect"}) {
    for (const fs::path& file : sources_under(source_file("lib") / module)) {
      CAPTURE(file);
      CHECK(!contains(read_file(file), "inline v1"));
    }
  }
}

TEST_CASE("the library names no flag, and the tool has a name for each option that it mentions") {
  // These are the flags of other programs: the linker, jemalloc's configure, the loader and Node.
  CHECK(matches_in_library("--", R"([ ,"`](--[a-z][a-z-]+))") ==
        std::set<std::string>{"--add-exports", "--add-modules", "--add-opens", "--class-path", "--eval", "--import",
                              "--module-path", "--require", "--enable-prof", "--interpreted-frames-native-stack",
                              "--list", "--no-as-needed", "--perf-basic-prof", "--prof", "--cpu-prof"});
  std::set<std::string> mentioned = matches_in_library("option(", R"re(option\("([^"]+)"\))re");
  for (const jeheap::detail::WarningText& warning : jeheap::detail::warning_texts) {
    for (const std::string& part : split(warning.text, '{')) {
      if (part.starts_with('=')) mentioned.insert(part.substr(1, part.find('}') - 1));
    }
  }
  std::set<std::string> renamed;
  for (const auto& name : jeheap::tool::flag_names) renamed.emplace(name.in_library);
  CHECK(mentioned == renamed);
}

TEST_CASE("the manual lists each warning with its fields") {
  const Words rows = split(read_file(source_file("docs/warnings.md")), '\n');
  for (const auto& [code, text] : jeheap::detail::warning_texts) {
    const std::string start = "| `" + std::string(code) + "` |";
    CAPTURE(start);
    const auto row = std::ranges::find_if(rows, [&](const std::string& one) { return one.starts_with(start); });
    REQUIRE(row != rows.end());
    const Words parts = split(" " + std::string(text), '{');
    for (const std::string& part : std::span(parts).subspan(1)) {
      if (!part.starts_with('=')) CHECK(contains(*row, '`' + part.substr(0, part.find_first_of(":}")) + '`'));
    }
  }
}
