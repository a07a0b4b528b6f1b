#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "base/perf_map_files.hpp"

namespace jeheap::detail {

/// Keeps a copy of one process's perf map beside its dumps. A forked child runs code that only its ancestors' maps
/// name, so its copy starts with what they had at the fork. The calls throw `Error` if it cannot be written.
class PerfMapCopy {
 public:
  PerfMapCopy(std::filesystem::path directory, pid_t pid, uid_t user);

  /// `maps` are its ancestors' and last its own, by the pids that the process knows them by.
  void follow(std::span<const MapPrefix> maps);
  /// Copies what the process has added to its map since.
  void catch_up();
  /// Takes in all the names that the guest itself has found so far.
  void set_guest_names(std::string_view lines);

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  void remove();

 private:
  void append(std::string_view lines);

  std::filesystem::path directory_;
  std::filesystem::path copy_;
  pid_t pid_;
  uid_t user_;
  Descriptor original_;  ///< It stays readable once the process, and with it a private /tmp, has gone.
  bool has_begun_ = false;
  std::uint64_t copied_ = 0;
  std::uint64_t bytes_ = 0;
  std::string guest_names_;
};

}  // namespace jeheap::detail
