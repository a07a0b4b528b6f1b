#include "base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace jeheap::detail {
namespace {

[[noreturn]] void fail_to_write(const std::filesystem::path& path, int error) {
  if (error == ENOSPC || error == EDQUOT || error == EFBIG) {
    fail(ErrorCode::short_write, "{}: a short write: {}. Free some space, raise ulimit -f, or choose another place.",
         path.string(), errno_text(error));
  }
  fail(ErrorCode::io, "{}: cannot write: {}. Choose a path in a directory that exists and is writable.", path.string(),
       errno_text(error));
}

// Gives no descriptor if the temporary file is there already. `path` is for the error.
Descriptor create_temporary(const std::filesystem::path& temporary, const std::filesystem::path& path, mode_t mode) {
  Descriptor file(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file && errno != EEXIST) fail_to_write(path, errno);
  return file;
}

// Fills a temporary file and renames it, or else removes it. Returns errno, or 0.
int commit(Descriptor file, const std::filesystem::path& temporary, const std::filesystem::path& target,
           std::string_view content, bool replaces) {
  int error = write_all(file.get(), content);
  // The new content must be on the disk before the old is given up.
  if (replaces && error == 0 && ::fsync(file.get()) != 0) error = errno;
  if (::close(file.release()) != 0 && error == 0) error = errno;
  if (error == 0 && ::rename(temporary.c_str(), target.c_str()) != 0) error = errno;
  if (error != 0) ::unlink(temporary.c_str());
  return error;
}

// An interrupt would leave the temporary file behind.
BlockedSignals hold_interrupts() { return BlockedSignals({SIGINT, SIGTERM, SIGHUP}); }

std::pair<Descriptor, std::filesystem::path> create_beside(const std::filesystem::path& path, mode_t mode) {
  static std::atomic<unsigned> serial;
  for (;;) {
    auto temporary = path.parent_path() / fmt::format(".jeheap-{}-{}.tmp", ::getpid(), serial++);
    if (Descriptor file = create_temporary(temporary, path, mode)) return {std::move(file), std::move(temporary)};
  }
}

}  // namespace

Descriptor open_regular(const std::filesystem::path& path) {
  struct stat status = {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return Descriptor();
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return Descriptor();
  return file;
}

Descriptor open_input(const std::filesystem::path& path) {
  Descriptor file(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!file) fail(ErrorCode::io, "{}: cannot open: {}. Check the path.", input_name(path), errno_text(errno));
  return file;
}

std::optional<std::string> read_start(const std::filesystem::path& path, std::size_t bytes) {
  std::string start(bytes, '\0');
  const Descriptor file = open_regular(path);
  const ssize_t size = file ? ::read(file.get(), start.data(), start.size()) : -1;
  return size < 0 ? std::nullopt : std::optional(start.substr(0, static_cast<std::size_t>(size)));
}

bool is_elf_file(const std::filesystem::path& path) { return read_start(path, elf_magic.size()) == elf_magic; }

std::vector<std::filesystem::path> list_directory(const std::filesystem::path& directory) {
  std::vector<std::filesystem::path> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end; entry.increment(error))
    paths.push_back(entry->path());
  return paths;
}

std::optional<Time> modification_time(int descriptor) {
  struct stat status = {};
  if (::fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return from_nanoseconds(std::int64_t{status.st_mtim.tv_sec} * 1'000'000'000 + status.st_mtim.tv_nsec);
}

void fail_too_large(std::string_view name, std::size_t max_bytes) {
  fail(ErrorCode::too_large, "{}: larger than the limit of {}. If it really is a profile, raise {}.", name,
       format_bytes(static_cast<double>(max_bytes)), option("LoadOptions::max_bytes"));
}

Buffer read_all(int descriptor, std::string_view name, std::size_t max_bytes, const OnGrowth& on_growth) {
  Buffer buffer;
  struct stat status = {};
  if (::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
    if (static_cast<std::uint64_t>(status.st_size) > max_bytes) fail_too_large(name, max_bytes);
    buffer.spare(static_cast<std::size_t>(status.st_size) + 1);
  }
  for (;;) {
    const std::span<char> room = buffer.spare();
    const ssize_t got = ::read(descriptor, room.data(), std::min(room.size(), growth_step));
    if (got == 0) return buffer;
    if (got < 0 && errno != EINTR) fail(ErrorCode::io, "{}: cannot read: {}.", name, errno_text(errno));
    if (got > 0) buffer.commit(static_cast<std::size_t>(got));
    if (buffer.size() > max_bytes) fail_too_large(name, max_bytes);
    if (on_growth) on_growth(buffer.view());
  }
}

std::optional<std::string> read_if_present(const std::filesystem::path& path) {
  const Descriptor file = open_regular(path);
  if (!file) return std::nullopt;
  try {
    return std::string(read_all(file.get(), path.native(), 1U << 30U).view());
  } catch (const Error&) {
    return std::nullopt;
  }
}

int write_all(int descriptor, std::string_view content) {
  const SizeLimitGuard guard;
  while (!content.empty()) {
    const ssize_t written = ::write(descriptor, content.data(), content.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) content.remove_prefix(static_cast<std::size_t>(written));
  }
  return 0;
}

void try_writing(const std::filesystem::path& path, std::size_t bytes) {
  const auto [file, temporary] = create_beside(path, 0600);
  ::unlink(temporary.c_str());
  if (const int error = write_all(file.get(), std::string(bytes, '\n'))) fail_to_write(path, error);
}

void write_atomically(const std::filesystem::path& path, std::string_view content) {
  struct stat status = {};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    const Descriptor device(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    if (const int error = device ? write_all(device.get(), content) : errno) fail_to_write(path, error);
    return;
  }
  std::error_code unresolved;
  std::filesystem::path target = std::filesystem::canonical(path, unresolved);  // keeps a link a link
  if (unresolved) target = path;

  const BlockedSignals held = hold_interrupts();
  auto [file, temporary] = create_beside(target, exists ? status.st_mode & 0777U : 0666U);
  if (const int error = commit(std::move(file), temporary, target, content, exists)) fail_to_write(path, error);
}

bool write_under_claim(const std::filesystem::path& claim, const std::filesystem::path& path, std::string_view content,
                       const std::function<bool()>& is_taken) {
  const BlockedSignals held = hold_interrupts();
  Descriptor file = create_temporary(claim, path, 0666U);
  if (!file) return false;
  if (is_taken()) {
    ::unlink(claim.c_str());
    return false;
  }
  if (const int error = commit(std::move(file), claim, path, content, false)) fail_to_write(path, error);
  return true;
}

}  // namespace jeheap::detail
