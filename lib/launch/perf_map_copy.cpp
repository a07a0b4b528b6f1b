#include "launch/perf_map_copy.hpp"

#include <fcntl.h>

#include "base/fail.hpp"
#include "base/files.hpp"

namespace jeheap::detail {
namespace {

std::string whole_lines(const Descriptor& file, std::uint64_t from, std::uint64_t most) {
  constexpr std::size_t largest_map = std::size_t{1} << 30U;
  if (!file || lseek(file.get(), static_cast<off_t>(from), SEEK_SET) < 0) return {};
  const Buffer rest = read_all(file.get(), "a perf map", largest_map);
  const std::string_view wanted = rest.view().substr(0, most);
  return std::string(wanted.substr(0, wanted.rfind('\n') + 1));
}

}  // namespace

PerfMapCopy::PerfMapCopy(std::filesystem::path directory, pid_t pid, uid_t user)
    : directory_(std::move(directory)),
      copy_(perf_map_path(static_cast<std::uint64_t>(pid), directory_)),
      pid_(pid),
      user_(user) {}

void PerfMapCopy::follow(std::span<const MapPrefix> maps) {
  const auto open_map = [this](std::uint64_t pid) {
    Descriptor file = open_trusted_map(perf_map_path(pid, fmt::format("/proc/{}/root/tmp", pid_)), user_).file;
    return file ? std::move(file) : open_trusted_map(perf_map_path(pid), user_).file;
  };
  if (maps.empty()) return;
  if (equivalent(copy_, perf_map_path(maps.back().pid), no_throw())) return;
  for (const MapPrefix& ancestor : maps.first(std::exchange(has_begun_, true) ? 0 : maps.size() - 1)) {
    Descriptor file = open_map(ancestor.pid);
    // `run` clears up after a parent that has exited, and a daemon outlives both.
    if (!file) file = open_trusted_map(perf_map_path(ancestor.pid, directory_)).file;
    append(whole_lines(file, 0, ancestor.bytes));
  }
  if (!original_ && maps.back().bytes != 0) original_ = open_map(maps.back().pid);
  catch_up();
}

void PerfMapCopy::catch_up() {
  const std::string lines = whole_lines(original_, copied_, std::string::npos);
  append(lines);
  copied_ += lines.size();
}

void PerfMapCopy::set_guest_names(std::string_view lines) {
  append(lines.substr(lines.starts_with(guest_names_) ? guest_names_.size() : 0));
  guest_names_ = lines;
}

void PerfMapCopy::append(std::string_view lines) {
  if (lines.empty()) return;
  // An earlier process with this pid may have left its own.
  if (bytes_ == 0) unlink(copy_.c_str());
  const Descriptor file(open(copy_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
  if (write(file.get(), lines.data(), lines.size()) != std::ssize(lines))
    fail(ErrorCode::io, "{}: cannot write the perf map. Check the directory and the disk.", copy_.string());
  bytes_ += lines.size();
}

void PerfMapCopy::remove() {
  if (bytes_ != 0) unlink(copy_.c_str());
  has_begun_ = false;
  copied_ = bytes_ = 0;
  guest_names_.clear();
}

}  // namespace jeheap::detail
