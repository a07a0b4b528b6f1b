#pragma once

#include <sys/types.h>

#include <map>
#include <string>

namespace jeheap::detail {

/// Keeps track of every process under `run`, so that one which is not profiled cannot go unnoticed.
class Descendants {
 public:
  struct Process {
    std::string name;    ///< As the kernel has it, in at most 15 bytes.
    unsigned looks = 0;  ///< How many looks in a row have found it running since it was last heard from.
  };

  /// The root adopts orphans while it runs. The calling process is left out.
  explicit Descendants(pid_t root) : root_(root) {}

  /// Finds the children of the root and of all that are known, and forgets those that have ended.
  void look();
  void hear_from(pid_t pid) { known_[pid].looks = 0; }
  /// Once the root has ended, its pid may be given to a stranger.
  void forget_root() { root_ = 0; }

  [[nodiscard]] const std::map<pid_t, Process>& running() const { return known_; }

 private:
  pid_t root_;
  std::map<pid_t, Process> known_;
};

}  // namespace jeheap::detail
