#include "runtime/memory_pressure.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/process_record.hpp"

namespace jeheap::detail {
namespace {

/// The number after `key` in a text of `key number` lines, or with no key its first word; 0 if there is none.
double number_after(std::string_view text, std::string_view key = {}) {
  for (std::string_view line : Split(text, '\n')) {
    if (key.empty() || take_word(line) == key) return static_cast<double>(to_number(take_word(line)).value_or(0));
  }
  return 0;
}

/// The share of its limit that one cgroup uses, or -1 if it has none below the machine's size.
double share_of_group(const std::filesystem::path& directory, bool is_unified, double machine) {
  const auto read = [&](const char* name) { return read_if_present(directory / name).value_or(""); };
  // Beyond memory.high the kernel stalls the group, and systemd-oomd then kills it. In version 1, only the statistics
  // tell of the limit of a parent that a container cannot see.
  std::string statistics = is_unified ? "" : read("memory.stat");
  double limit = machine;
  for (const double one :
       {number_after(read(is_unified ? "memory.max" : "memory.limit_in_bytes")),
        is_unified ? number_after(read("memory.high")) : number_after(statistics, "hierarchical_memory_limit")}) {
    if (one > 0) limit = std::min(limit, one);
  }
  if (limit == machine) return -1;
  if (is_unified) statistics = read("memory.stat");
  double used = number_after(read(is_unified ? "memory.current" : "memory.usage_in_bytes"));
  // Shared memory and locked pages are on neither of these lists of files' pages.
  used -= number_after(statistics, is_unified ? "active_file" : "total_active_file") +
          number_after(statistics, is_unified ? "inactive_file" : "total_inactive_file") +
          number_after(statistics, "slab_reclaimable");
  return std::max(used / limit, 0.0);
}

double share_of_groups(double machine) {
  double share = -1;
  const std::string groups = read_if_present("/proc/self/cgroup").value_or("");
  for (std::string_view line : Split(groups, '\n')) {
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    const bool is_unified = controllers.empty();
    if (!is_unified && !contains(controllers, "memory")) continue;
    const std::filesystem::path top = is_unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    // A container may see its own group at the top, under a path that names the host's.
    for (std::filesystem::path group = line;; group = group.parent_path()) {
      share = std::max(share, share_of_group(top / group.relative_path(), is_unified, machine));
      if (!group.has_relative_path()) break;
    }
  }
  return share;
}

double share_of_own_limits() {
  double share = 0;
  for (const auto& [resource, field] : {std::pair{RLIMIT_AS, "VmSize:"}, {RLIMIT_DATA, "VmData:"}}) {
    if (rlimit limit = {}; getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY && limit.rlim_cur != 0)
      share = std::max(share,
                       1024 * number_after(ProcFolder().read("status"), field) / static_cast<double>(limit.rlim_cur));
  }
  return share;
}

}  // namespace

double memory_pressure() {
  const double machine = 1024 * number_after(read_if_present("/proc/meminfo").value_or(""), "MemTotal:");
  double share = share_of_groups(machine);
  if (share < 0 && machine > 0) share = static_cast<double>(own_resident_bytes()) / machine;
  return std::max(share, share_of_own_limits());
}

}  // namespace jeheap::detail
