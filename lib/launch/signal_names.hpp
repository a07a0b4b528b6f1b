#pragma once

#include <csignal>
#include <map>
#include <string>

namespace jeheap::detail {

/// The signals that can ask for a dump, with their names as `kill` takes them.
inline std::map<int, std::string> dump_signals() {
  std::map<int, std::string> names = {{SIGHUP, "HUP"}, {SIGQUIT, "QUIT"},   {SIGUSR1, "USR1"}, {SIGUSR2, "USR2"},
                                      {SIGURG, "URG"}, {SIGWINCH, "WINCH"}, {SIGPWR, "PWR"},   {SIGRTMIN, "RTMIN"}};
  for (int number = SIGRTMIN + 1; number <= SIGRTMAX; ++number) names[number] = std::to_string(number);
  return names;
}

}  // namespace jeheap::detail
