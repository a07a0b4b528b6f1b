#include "preload/log_file.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <limits>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "runtime/jemalloc.hpp"

namespace jeheap::detail {
namespace {

// jemalloc takes the name at the start, and forked children inherit it, so it cannot be the final one.
std::string& unfinished_log() {
  static auto* const path = new std::string;
  return *path;
}

}  // namespace

void start_log(const RunSettings& settings) {
  unfinished_log() = fmt::format("{}/.jeheap-{}.log", settings.directory, getpid());
  find_jemalloc().write("prof.log_start", unfinished_log().c_str());
}

bool finish_log(const RunSettings& settings, std::optional<Time> forked_at, bool even_if_empty) {
  const std::string path = fmt::format("{}/jeheap.{}.json", settings.directory, getpid());
  const Descriptor directory(open(settings.directory.c_str(), O_RDONLY | O_CLOEXEC));
  flock(directory.get(), LOCK_EX);
  const AtScopeExit release([&] {
    unlink(unfinished_log().c_str());
    flock(directory.get(), LOCK_UN);
  });
  const SizeLimitGuard guard;
  const bool written = find_jemalloc().mallctl("prof.log_stop", nullptr, nullptr, nullptr, 0) == 0;
  if (written && !even_if_empty && read_start(unfinished_log(), 1000).value_or("").ends_with("[]}")) return false;
  if (written && forked_at) {
    const Buffer log = read_all(open_input(unfinished_log()).get(), path, std::numeric_limits<std::size_t>::max());
    write_atomically(path,
                     fmt::format(R"({{"jeheap_forked_at":{},{})", to_nanoseconds(*forked_at), log.view().substr(1)));
  } else if (!written || rename(unfinished_log().c_str(), path.c_str()) != 0) {
    fail(ErrorCode::io, "{}: cannot write the allocation log. Check the directory and the disk.", path);
  }
  return true;
}

}  // namespace jeheap::detail
