#include <fmt/format.h>

#include <array>

#include "base/text.hpp"
#include "commands.hpp"
#include "launch/doctor.hpp"
#include "launch/program_setup.hpp"
#include "terminal.hpp"

namespace jeheap::tool {

using namespace detail;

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

bool check_machine() {
  auto [environment, findings] = diagnose_machine();
  print(fmt::format("With LD_PRELOAD={} MALLOC_CONF={}\n", printable(environment["LD_PRELOAD"]),
                    printable(environment["MALLOC_CONF"])));
  const bool healthy = print_findings(findings);
  print("To check a program, run `jeheap doctor PROGRAM` in its environment, or `jeheap doctor --pid PID`.\n");
  return healthy;
}

}  // namespace

int run_doctor(const Arguments& arguments) {
  if (!arguments.pid && arguments.inputs.empty()) return check_machine() ? 0 : exit_bad_input;
  const std::vector<Finding> findings =
      arguments.pid
          ? diagnose_process(setup_of_process(*arguments.pid), static_cast<pid_t>(*arguments.pid), arguments.symbols)
          : diagnose(setup_for_program(find_program(arguments.inputs[0]), own_environment()), arguments.symbols);
  return print_findings(findings) ? 0 : exit_bad_input;
}

}  // namespace jeheap::tool
