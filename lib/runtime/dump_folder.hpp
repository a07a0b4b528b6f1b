#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <jeheap/monitor.hpp>
#include <mutex>
#include <string_view>

namespace jeheap::detail {

/// Names a monitor's dumps, writes them, and deletes those that it wrote once they pass the limits.
class DumpFolder {
 public:
  /// Throws `Error` if the directory cannot be written. The options must outlive it.
  explicit DumpFolder(const MonitorOptions& options);

  /// Takes a dump and stores it. `kind` is jemalloc's letter for the cause. From any thread.
  std::filesystem::path write(char kind, std::string_view trigger);

  /// A dump that is kept as the latest replaces the last such one, and the limits leave it alone.
  enum class Keep : std::uint8_t { within_limits, latest_only };
  /// From one thread at a time.
  std::filesystem::path store(std::string_view dump, char kind, Keep keep);

 private:
  struct File {
    std::filesystem::path path;
    std::uint64_t bytes;
  };

  const MonitorOptions& options_;
  std::filesystem::path directory_;
  std::mutex mutex_;
  std::uint64_t sequence_ = 0;
  std::deque<File> files_;
  std::filesystem::path latest_;
  std::uint64_t bytes_ = 0;
};

}  // namespace jeheap::detail
