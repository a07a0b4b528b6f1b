#pragma once

#include <jeheap/inputs.hpp>
#include <jeheap/process.hpp>
#include <set>

#include "launch/dump_store.hpp"

namespace jeheap::detail {

struct FeedOptions {
  InputOptions reading;  ///< Its `symbolize` must be set.
  ProcessOptions process;
  /// If set, the input is a URL, and this gives what it serves now.
  std::function<std::string()> fetch;
  std::filesystem::path keep_in;  ///< If set, the dumps of a process or a URL are written there.
  DumpLimits limits;
};

/// The dumps of a process, a URL or a directory, as they come.
class DumpFeed {
 public:
  /// Throws `Error` if the input is none of those, or the directory for dumps cannot be written.
  DumpFeed(std::string input, FeedOptions options);

  /// Shows `use` each new dump, named. Throws `Error` if a process or a URL cannot be read now.
  void poll(const std::function<void(const Profile&)>& use, const std::function<void(const Error&)>& on_unreadable);

  /// Whether it is a process, and that has ended.
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  /// How long the last poll stopped the process.
  [[nodiscard]] std::optional<double> paused_seconds() const { return paused_seconds_; }

 private:
  std::optional<Profile> read_process();
  std::vector<std::filesystem::path> new_files();
  void keep(const Profile& dump, const std::function<std::string()>& text);

  std::string input_;
  FeedOptions options_;
  std::optional<DumpStore> store_;
  std::set<std::filesystem::path> seen_;
  std::optional<std::pair<std::uint64_t, std::uint64_t>> identity_;  ///< Its pid and start, as another may get the pid.
  std::optional<double> paused_seconds_;
  bool has_ended_ = false;
};

}  // namespace jeheap::detail
