#pragma once

#include <map>
#include <optional>
#include <vector>

#include "launch/perf_map_copy.hpp"
#include "model/dump_facts.hpp"
#include "runtime/dump_writer.hpp"
#include "runtime/history.hpp"

namespace jeheap::detail {

/// What a run's directory may hold, besides the dump at the highest peak. 0 is no limit.
struct DumpLimits {
  static constexpr std::size_t usual_files_of_process = 100;
  static constexpr std::size_t usual_files = 2000;
  static constexpr std::uint64_t usual_bytes = std::uint64_t{2} << 30U;

  std::optional<std::size_t> files;
  std::optional<std::uint64_t> bytes;
};

/// One process's files.
struct StoredProcess {
  [[nodiscard]] std::size_t file_count() const { return dumps.size() + (peak ? 1 : 0) + (log ? 1 : 0); }
  [[nodiscard]] std::uint64_t bytes() const;

  DumpWriter writer;
  PerfMapCopy map;
  std::vector<WrittenFile> dumps = {};
  std::vector<KeptDump> history = {};  ///< One for each of `dumps`.
  std::optional<WrittenFile> peak = {};
  std::optional<WrittenFile> log = {};
  std::size_t dumps_in_step = 0;  ///< With those that have been deleted.
  std::uint64_t first_size = 0;   ///< Its memory in the first of those.
  std::uint64_t largest_size = 0;
  std::optional<Clock::time_point> ended = {};
  bool was_dropped = false;
};

/// The files of all processes of one run. It deletes only its own. The calls throw `Error` if they cannot write.
class DumpStore {
 public:
  DumpStore(std::filesystem::path directory, DumpLimits limits);

  /// The process that has this pid now. `started` tells it from an earlier one.
  StoredProcess& process(pid_t pid, std::uint64_t started, uid_t user);
  /// `size` is the process's memory, by which those that grow are kept longest.
  void add_dump(StoredProcess& process, std::string_view dump, Trigger trigger, std::uint64_t size);
  void add_log(StoredProcess& process, std::string_view log);
  /// For a process whose guest has gone, though it may only have started another program.
  void catch_up(pid_t pid);
  /// Whether the running process has left a dump on the timer or the signal.
  [[nodiscard]] bool has_series(pid_t pid) const;

  /// Tells whoever reads the directory that the dumps so far do not have the whole story. The next dump takes that
  /// back, and so must tell it. It throws nothing.
  void mark_gap();

  /// Sets the counts of processes that have lost all their dumps.
  void note_dropped(DumpFacts& facts) const;

 private:
  using Processes = std::map<std::pair<pid_t, std::uint64_t>, StoredProcess>;

  void keep_within_limits();
  void make_room_among(const std::vector<Processes::iterator>& group, const StoredProcess& highest);
  void drop(Processes::iterator one);

  std::filesystem::path directory_;
  std::size_t most_of_process_;
  std::size_t most_files_;
  std::uint64_t most_bytes_;
  Processes processes_;
  bool has_dumps_ = false;
  std::filesystem::path gap_mark_;  ///< Empty while there is none.
  std::uint64_t dropped_ = 0;
  std::uint64_t dropped_quiet_ = 0;
};

}  // namespace jeheap::detail
