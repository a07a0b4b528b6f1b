#pragma once

#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/buffer.hpp"
#include "base/clock.hpp"
#include "base/scoped.hpp"

namespace jeheap::detail {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

/// The last argument for a call of `std::filesystem` that must not throw, and whose result says enough.
inline std::error_code& no_throw(std::error_code&& unread = {}) { return static_cast<std::error_code&>(unread); }

/// Opens a regular file for reading. Anything else, which might block or have side effects, gives no descriptor.
Descriptor open_regular(const std::filesystem::path& path);

/// Opens anything for reading; `-` is standard input. Throws `Error`.
Descriptor open_input(const std::filesystem::path& path);
inline std::string input_name(const std::filesystem::path& path) {
  return path == "-" ? "standard input" : path.string();
}

/// Up to that many bytes of a regular file, or nothing if it cannot be read.
std::optional<std::string> read_start(const std::filesystem::path& path, std::size_t bytes);

constexpr std::string_view elf_magic = "\177ELF";
/// Whether a file that starts so is the core of a little-endian process.
constexpr bool starts_like_core(std::string_view start) {
  constexpr std::size_t type_at = 16;
  constexpr char core_type = 4;
  return start.starts_with(elf_magic) && start.size() > type_at && start[type_at] == core_type;
}
bool is_elf_file(const std::filesystem::path& path);

/// What is directly inside a directory, in no particular order. It stops at the first error.
std::vector<std::filesystem::path> list_directory(const std::filesystem::path& directory);

/// When a regular file was last written.
std::optional<Time> modification_time(int descriptor);

/// Reads to the end. Throws `Error`, naming `name`, on failure or beyond `max_bytes`.
Buffer read_all(int descriptor, std::string_view name, std::size_t max_bytes, const OnGrowth& on_growth = {});

/// A small file's content, or nothing if it cannot be read.
std::optional<std::string> read_if_present(const std::filesystem::path& path);

[[noreturn]] void fail_too_large(std::string_view name, std::size_t max_bytes);

/// While it lives, passing the limit on file size fails the write instead of killing the process.
class SizeLimitGuard {
 public:
  ~SizeLimitGuard() { blocked_.discard_pending(); }

 private:
  BlockedSignals blocked_ = BlockedSignals({SIGXFSZ});
};

/// Returns errno, or 0.
int write_all(int descriptor, std::string_view content);

/// Throws as `write_atomically` would for that many bytes, and leaves nothing behind.
void try_writing(const std::filesystem::path& path, std::size_t bytes);

/// Writes to a temporary file and renames it, so that `path` is never partial. A device or pipe is written directly.
void write_atomically(const std::filesystem::path& path, std::string_view content);

/// For writers that share a directory and must not replace each other's files. `claim` is the temporary file, which
/// only one of them can have at a time, and `is_taken` is asked while this one has it. Returns false, having written
/// nothing, if another has the claim or the name is taken. It works on file systems that have neither links nor locks.
bool write_under_claim(const std::filesystem::path& claim, const std::filesystem::path& path, std::string_view content,
                       const std::function<bool()>& is_taken);

}  // namespace jeheap::detail
