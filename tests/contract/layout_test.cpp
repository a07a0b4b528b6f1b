#include <catch2/catch.hpp>
#include <set>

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
      {"jeprof", {"annotate", "formats"}},
      {"capture", {"formats"}},
      {"http", {"capture", "report"}},
      {"preload", {"capture"}},
      {"testing", {"capture", "symbolize", "report"}},
  };
  return table;
}

// The module that implements each public header.
std::string owner_of(const std::string& header) {
  static const std::map<std::string, std::string> owners = {
      {"error", "base"},      {"allocation_log", "model"}, {"lifetimes", "analysis"}, {"trace", "report"},
      {"export", "base"},     {"profile", "model"},        {"io", "formats"},         {"query", "analysis"},
      {"top", "analysis"},    {"diff", "analysis"},        {"merge", "analysis"},     {"trend", "analysis"},
      {"monitor", "capture"}, {"doctor", "symbolize"},     {"leak_check", "testing"}};
  const auto found = owners.find(header);
  return found == owners.end() ? header : found->second;
}

bool may_use(const std::string& module, const std::string& other) {
  return module == other ||
         std::ranges::any_of(uses().at(module), [&](const std::string& next) { return may_use(next, other); });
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
    for (const fs::path& file : files_in(directory, "pp")) {
      for (const std::string& other : modules_included_by(file, true)) {
        CAPTURE(file, other);
        CHECK(may_use(directory.filename(), other));
      }
    }
  }
}

TEST_CASE("the tool uses the public interface, and of the rest only plumbing") {
  for (const fs::path& file : files_in(source_file("tools/cli"), "pp")) {
    CAPTURE(file);
    for (const std::string& module : modules_included_by(file, false)) CHECK((module == "base" || module == "jeprof"));
  }
}
