#include "preload/perf_map_copy.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <array>

#include "base/perf_map_files.hpp"

namespace jeheap::detail {

MapPrefix own_map_prefix() {
  std::array<char, 32> path = {};
  fmt::format_to_n(path.data(), path.size() - 1, "/tmp/perf-{}.map", getpid());
  struct stat status = {};
  return {static_cast<std::uint64_t>(getpid()),
          lstat(path.data(), &status) == 0 ? static_cast<std::uint64_t>(status.st_size) : 0};
}

void PerfMapCopy::update() {
  std::vector<MapPrefix> parts = inherited_;
  parts.push_back(own_map_prefix());
  std::uint64_t bytes = 0;
  for (const MapPrefix& part : parts) bytes += part.bytes;
  const std::filesystem::path copy = perf_map_path(parts.back().pid, directory_);
  if (std::error_code absent; bytes == copied_ || equivalent(copy, perf_map_path(parts.back().pid), absent)) return;

  std::string text;
  for (const MapPrefix& part : parts) {
    FoundMap found = open_trusted_map(perf_map_path(part.pid));
    // `run` clears up after a parent that has exited, and a daemon outlives both.
    if (!found.file && &part != &parts.back()) found = open_trusted_map(perf_map_path(part.pid, directory_));
    if (!found.file) continue;
    const Buffer whole = read_all(found.file.get(), "the perf map", std::size_t{1} << 30U);
    const std::string_view wanted = whole.view().substr(0, part.bytes);
    text += wanted.substr(0, wanted.rfind('\n') + 1);
  }
  if (!text.empty()) write_atomically(copy, text);
  copied_ = bytes;
}

}  // namespace jeheap::detail
