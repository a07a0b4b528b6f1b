#include <fmt/core.h>

#include <array>

#include "base/text.hpp"
#include "commands.hpp"
#include "program_setup.hpp"
#include "terminal.hpp"

namespace jeheap::tool {
namespace {

bool print_findings(const std::vector<Finding>& findings) {
  constexpr std::array tags = {"ok", "note", "problem"};
  bool healthy = true;
  for (const Finding& finding : findings) {
    print(fmt::format("{:<8} {}\n", tags.at(static_cast<std::size_t>(finding.level)), finding.message));
    healthy = healthy && finding.level != Finding::Level::problem;
  }
  return healthy;
}

// With no program named, this one stands in for any. Whatever the environment leaves unset is set as it should be.
bool check_machine(const Arguments& arguments) {
  Environment environment = own_environment();
  const bool configured =
      environment.contains("MALLOC_CONF") || detail::contains(environment["LD_PRELOAD"], "jemalloc");
  if (!configured) environment["MALLOC_CONF"] = "prof:true,prof_final:true";
  if (!configured) environment["LD_PRELOAD"] = "libjemalloc.so.2";
  print(fmt::format("With LD_PRELOAD={} MALLOC_CONF={}\n", detail::printable(environment["LD_PRELOAD"]),
                    detail::printable(environment["MALLOC_CONF"])));
  std::vector<Finding> findings =
      diagnose(setup_for_program(std::filesystem::canonical("/proc/self/exe"), environment), arguments.symbols);
  findings.pop_back();  // about this program's own symbols
  if (!configured && findings[0].code == ErrorCode::no_jemalloc) {
    findings[0].message =
        "there is no jemalloc on this machine. Install it (on Debian, libjemalloc2), or build it with "
        "jeheap-build-jemalloc.";
  }
  const bool healthy = print_findings(findings);
  print("To check a program, run `jeheap doctor PROGRAM` in its environment, or `jeheap doctor --pid PID`.\n");
  return healthy;
}

}  // namespace

int run_doctor(const Arguments& arguments) {
  if (!arguments.pid && arguments.inputs.empty()) return check_machine(arguments) ? 0 : exit_bad_input;
  const ProgramSetup setup = arguments.pid ? setup_of_process(*arguments.pid)
                                           : setup_for_program(find_program(arguments.inputs[0]), own_environment());
  const bool healthy = print_findings(diagnose(setup, arguments.symbols));
  if (arguments.pid)
    print("This is how it started. What it has switched since, only jeheap::status() inside it can tell.\n");
  return healthy ? 0 : exit_bad_input;
}

}  // namespace jeheap::tool
