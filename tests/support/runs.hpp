#pragma once

#include <catch2/catch.hpp>
#include <thread>

#include "support/builds.hpp"

namespace test {

/// `jeheap run`, with its dumps in the directory's `dumps`.
inline Words run_command(const TempDir& dir, const Words& rest) {
  return Words{built_file("tools/jeheap"), "run", "--out", dir / "dumps"} + rest;
}

inline std::vector<fs::path> dumps(const TempDir& dir, std::string_view suffix = ".heap") {
  return files_in(dir / "dumps", suffix);
}

/// Fails the test unless the condition comes to hold within half a minute.
template <typename Condition>
void await(Condition condition) {
  for (int i = 0; i < 3000 && !condition(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  REQUIRE(condition());
}

inline std::string fussy_host() { return built_file("tests/fussy_host"); }

/// A library whose `plugin_entry` has the function `NAME_work` keep that many bytes.
inline std::string build_plugin(const TempDir& dir, const std::string& name, const std::string& bytes) {
  const std::string source = write_file(
      dir / (name + ".c"), "#include <stdlib.h>\nvoid* volatile kept;\nvoid " + name + "_work(void) { kept = malloc(" +
                               bytes + "); }\nvoid plugin_entry(void) { " + name + "_work(); }\n");
  must_run({"gcc", "-g", "-shared", "-fPIC", source, "-o", dir / (name + ".so")});
  return dir / (name + ".so");
}

}  // namespace test
