#include "base/heap_dump.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cstdlib>
#include <limits>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace jeheap::detail {

bool serves_malloc(const Jemalloc& jemalloc) {
  const auto before = jemalloc.read<std::uint64_t>("thread.allocated");
  void* volatile probe = std::malloc(1);
  const auto after = jemalloc.read<std::uint64_t>("thread.allocated");
  std::free(probe);
  return !before || before != after;
}

std::optional<ErrorCode> find_setup_problem(const Jemalloc& jemalloc) {
  if (jemalloc.mallctl == nullptr) return ErrorCode::no_jemalloc;
  if (jemalloc.prefix.empty() && !serves_malloc(jemalloc)) return ErrorCode::not_serving_malloc;
  if (!jemalloc.read<bool>("config.prof").value_or(false)) return ErrorCode::built_without_profiling;
  if (!jemalloc.profiling) return ErrorCode::profiling_off;
  return std::nullopt;
}

MemoryFile::MemoryFile() : file_(memfd_create("jeheap", MFD_CLOEXEC)) {
  if (!file_)
    fail(ErrorCode::io, "cannot make a file in memory for the dump: {}. Raise ulimit -n, or allow memfd_create.",
         errno_text(errno));
}

Buffer MemoryFile::dump(const Jemalloc& jemalloc) const {
  const SizeLimitGuard guard;
  // Not /proc/self, which is empty once the main thread has exited.
  const std::string path = fmt::format("/proc/thread-self/fd/{}", file_.get());
  const int error = jemalloc.write("prof.dump", path.c_str());
  Buffer text = read_all(file_.get(), "the dump", std::numeric_limits<std::size_t>::max());

  rlimit limit = {};
  const bool at_limit = getrlimit(RLIMIT_FSIZE, &limit) == 0 && text.size() >= limit.rlim_cur;
  if (at_limit || (text.size() > 0 && (error != 0 || !text.view().ends_with('\n')))) {
    fail(ErrorCode::short_write,
         "a short write cut jemalloc's dump at {}. Raise the limit on file size (ulimit -f), which "
         "applies in memory too, or free some memory.",
         format_bytes(static_cast<double>(text.size())));
  }
  if (text.view().rfind("\nMAPPED_LIBRARIES:\n") == std::string_view::npos) {
    fail(ErrorCode::io, "jemalloc could not open {}. Mount /proc, and leave three file descriptors free (ulimit -n).",
         error != 0 ? path : "the process's memory map");
  }
  return text;
}

bool MemoryFile::copy_from(std::uint64_t address, std::span<char> into) const {
  const SizeLimitGuard guard;
  const auto size = static_cast<ssize_t>(into.size());
  // Not through the C library, where a sanitizer would read the memory itself.
  return syscall(SYS_pwrite64, file_.get(), address, into.size(), 0) == size &&
         pread(file_.get(), into.data(), into.size(), 0) == size;
}

}  // namespace jeheap::detail
