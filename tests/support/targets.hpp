#pragma once

#include <csignal>
#include <nlohmann/json.hpp>

#include "support/runs.hpp"

namespace test {

/// A program that has printed `ready`, for jeheap to read from outside.
struct ReadyProcess {
  explicit ReadyProcess(const Words& command, const std::string& options = "prof:true",
                        const std::string& allocator = allocators()[0])
      : process(command, {.env = {{"LD_PRELOAD", allocator}, {"MALLOC_CONF", options}, {"JE_MALLOC_CONF", options}},
                          .directory = dir.path()}),
        output(process.await_output("ready")) {}

  [[nodiscard]] std::string pid() const { return std::to_string(process.pid()); }
  [[nodiscard]] std::string input() const { return "pid:" + pid(); }

  [[nodiscard]] std::string gcore() const {
    must_run({"gcore", "-o", dir / "gcore", pid()});
    return dir / ("gcore." + pid());
  }

  /// Ends the process. The result is empty if this machine keeps its cores elsewhere.
  std::string kernel_core() {
    if (run({"prlimit", "--core=unlimited", "--pid", pid()}).code != 0) return {};
    kill(process.pid(), SIGABRT);
    process.wait();
    for (const fs::path& file : files_in(dir.path())) {
      if (file.filename().native().starts_with("core")) return file;
    }
    return {};
  }

  TempDir dir;
  Process process;
  std::string output;
};

constexpr std::string_view needs_kernel_cores = "this machine does not write cores to the working directory";

inline std::string read_target() { return built_file("tests/read_target"); }

/// What a command prints with `--json`. Fails the test if the command fails.
inline nlohmann::json json_of(const Words& arguments, const Launch& launch = {}) {
  const Outcome outcome = jeheap_tool(arguments + Words{"--json"}, launch);
  INFO(outcome.err);
  REQUIRE(outcome.code == 0);
  return nlohmann::json::parse(outcome.out);
}

/// The entry of that name in a list. Fails the test if there is none.
inline nlohmann::json entry_named(const nlohmann::json& list, const std::string& name) {
  const auto found =
      std::find_if(list.begin(), list.end(), [&](const nlohmann::json& one) { return one["name"] == name; });
  INFO(name << " is not in " << list.dump().substr(0, 3000));
  REQUIRE(found != list.end());
  return *found;
}

}  // namespace test
