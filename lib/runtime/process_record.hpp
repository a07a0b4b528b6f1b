#pragma once

#include <string>
#include <string_view>

#include <sys/types.h>
#include <filesystem>
#include <vector>
#include "model/dump_facts.hpp"

// What /proc says about a process, for the notes of a dump.
namespace jeheap::detail {

/// One process's files in /proc. Once it has gone, they read as empty.
class ProcFolder {
 public:
  /// This process's.
  ProcFolder() = default;
  explicit ProcFolder(pid_t pid);

  /// A file about its memory, such as `maps`, is read through a thread that still runs, as the main one may not.
  [[nodiscard]] std::filesystem::path path(std::string_view name) const { return thread_ / name; }
  [[nodiscard]] std::string read(std::string_view name) const;

  /// The ids of a process's threads.
  static std::vector<pid_t> threads_of(pid_t pid);
  /// A field of a process's or a thread's `status`, such as `State`, or nothing.
  static std::string status_of(pid_t id, std::string_view field);

  [[nodiscard]] std::uint64_t resident_bytes() const;
  /// The names of its running children, by pid.
  [[nodiscard]] std::map<std::uint64_t, std::string> children() const;

  /// What it has given to epoll with its descriptors. A server often has no other pointer to a connection.
  [[nodiscard]] std::vector<std::uint64_t> epoll_values() const;

  /// Sets its start, its name and the kernel's totals. This takes some tens of microseconds.
  void describe(DumpFacts& facts) const;
  /// Adds its children, and its stacks and mappings. For the last two the kernel walks the page tables, and meanwhile
  /// delays the process's `mmap`, so a large process goes without them.
  void survey(DumpFacts& facts) const;

 private:
  std::filesystem::path process_ = "/proc/self";
  std::filesystem::path thread_ = "/proc/thread-self";
};

/// This process's resident set, and its start in ticks since boot. Unlike a `ProcFolder`, these allocate nothing.
std::uint64_t own_resident_bytes();
std::uint64_t own_start_time();

/// Sets the name and the title from a command line, whose words end in NULs. Other arguments may be secret.
void name_process(std::string_view command_line, DumpFacts& facts);

/// Sets the stacks and the mappings from the text of /proc/PID/smaps.
void tally_mappings(std::string_view smaps, std::uint64_t largest_stack, DumpFacts& facts);

}  // namespace jeheap::detail
