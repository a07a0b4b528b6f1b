#include "base/perf_map_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "base/text.hpp"

namespace jeheap::detail {

std::filesystem::path perf_map_path(std::uint64_t pid, const std::filesystem::path& directory) {
  return directory / fmt::format("perf-{}.map", pid);
}

bool is_named_like_perf_map(const std::filesystem::path& path) {
  std::string_view name = file_name(path.native());
  return consume(name, "perf-") && to_number(take_until(name, '.')) && name == "map";
}

FoundMap open_trusted_map(const std::filesystem::path& path, uid_t other_owner) {
  struct stat status = {};
  if (::lstat(path.c_str(), &status) != 0) return {};
  Descriptor file(S_ISREG(status.st_mode) ? ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1);
  if (!file || ::fstat(file.get(), &status) != 0) return {Descriptor(), "it is not a regular file that can be read"};
  if (status.st_uid != geteuid() && status.st_uid != 0 && status.st_uid != other_owner)
    return {Descriptor(), fmt::format("it belongs to another user, {}", status.st_uid)};
  return {std::move(file), {}};
}

}  // namespace jeheap::detail
