#include "runtime/memory_file.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cstdlib>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace jeheap::detail {

namespace {

[[noreturn]] void fail_cut(std::size_t size) {
  fail(ErrorCode::short_write,
       "a short write cut jemalloc's dump at {}. Raise the limit on file size (ulimit -f), which "
       "applies in memory too, or free some memory.",
       format_bytes(static_cast<double>(size)));
}

}  // namespace

MemoryFile::MemoryFile() : file_(memfd_create("jeheap", MFD_CLOEXEC)) {
  if (!file_)
    fail(ErrorCode::io, "cannot make a file in memory for the dump: {}. Raise ulimit -n, or allow memfd_create.",
         errno_text(errno));
}

void MemoryFile::map(std::size_t size) {
  if (size == 0) return;
  void* const start = mmap(nullptr, size, PROT_READ, MAP_SHARED, file_.get(), 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  text_ = {static_cast<char*>(start), Unmap{size}};
}

std::string own_maps() { return read_if_present("/proc/thread-self/maps").value_or(""); }

std::string_view MemoryFile::reread() {
  if (struct stat status = {}; fstat(file_.get(), &status) == 0) map(static_cast<std::size_t>(status.st_size));
  return text();
}

std::string_view MemoryFile::dump(const Jemalloc& jemalloc, const std::function<std::string()>& find_maps) {
  const SizeLimitGuard guard;
  const std::string path = fmt::format("{}{}", own_descriptors_folder, file_.get());
  const int error = jemalloc.write("prof.dump", path.c_str());
  reread();

  rlimit limit = {};
  const bool at_limit = getrlimit(RLIMIT_FSIZE, &limit) == 0 && text().size() >= limit.rlim_cur;
  if (at_limit || (!text().empty() && (error != 0 || !text().ends_with('\n')))) fail_cut(text().size());
  // jemalloc reads the main thread's map, which is empty once that has exited, and out of reach in a chroot.
  const bool has_heading = text().rfind(maps_heading) != std::string_view::npos;
  if (has_heading && !text().ends_with(maps_heading)) return text();
  const std::string maps = error == 0 ? find_maps() : "";
  if (maps.empty()) {
    fail(ErrorCode::io, "jemalloc could not open {}. Mount /proc, and leave three file descriptors free (ulimit -n).",
         error != 0 ? path : "the process's memory map");
  }
  append(std::string(has_heading ? "" : maps_heading) + maps);
  return text();
}

void MemoryFile::write_at(std::size_t size, std::string_view more) {
  const SizeLimitGuard guard;
  if (pwrite(file_.get(), more.data(), more.size(), static_cast<off_t>(size)) != std::ssize(more)) fail_cut(size);
  if (ftruncate(file_.get(), static_cast<off_t>(size + more.size())) != 0) fail_cut(size);
  map(size + more.size());
}

bool MemoryFile::copy_from(std::uint64_t address, std::span<char> into) const {
  const SizeLimitGuard guard;
  const auto size = static_cast<ssize_t>(into.size());
  // Not through the C library, where a sanitizer would read the memory itself.
  const auto beyond_text = static_cast<off_t>(text().size());
  return syscall(SYS_pwrite64, file_.get(), address, into.size(), beyond_text) == size &&
         pread(file_.get(), into.data(), into.size(), beyond_text) == size;
}

}  // namespace jeheap::detail
