#include "launch/descendants.hpp"

#include <unistd.h>

#include <vector>

#include "base/text.hpp"
#include "runtime/process_record.hpp"

namespace jeheap::detail {

void Descendants::look() {
  std::vector<pid_t> waiting = {root_};
  for (const auto& [pid, process] : known_) waiting.push_back(pid);
  std::map<pid_t, Process> found;
  while (!waiting.empty()) {
    const pid_t pid = waiting.back();
    waiting.pop_back();
    const ProcFolder folder(pid);
    if (pid == getpid() || found.contains(pid) || folder.resident_bytes() == 0) continue;
    for (const auto& [child, name] : folder.children()) waiting.push_back(static_cast<pid_t>(child));
    if (pid == root_) continue;
    const std::string status = folder.read("status");
    std::string_view first_line = status;
    consume(first_line, "Name:\t");
    // A process that is stopped cannot be expected to speak.
    const bool stopped = contains(status, "\nState:\tT") || contains(status, "\nState:\tt");
    found[pid] = {std::string(take_until(first_line, '\n')), stopped ? 0 : known_[pid].looks + 1};
  }
  known_ = std::move(found);
}

}  // namespace jeheap::detail
