#pragma once

#include <cstdint>
#include <jeheap/error.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include <functional>
#include "base/files.hpp"
#include "base/pages.hpp"
#include "runtime/jemalloc.hpp"

namespace jeheap::detail {

constexpr std::string_view maps_heading = "\nMAPPED_LIBRARIES:\n";
/// jemalloc is told to write to this and a descriptor's number. /proc/self is empty once the main thread has exited.
constexpr std::string_view own_descriptors_folder = "/proc/thread-self/fd/";

/// This process's memory map; empty without /proc.
std::string own_maps();

/// A file in memory, through which jemalloc's dump is taken. A pipe could deadlock, as jemalloc writes under its locks.
class MemoryFile {
 public:
  /// Throws `Error`.
  MemoryFile();

  /// Has jemalloc write its dump here, and returns `text()`. Throws `Error` unless it is whole: jemalloc itself reports
  /// success after a short write. `find_maps` gives the memory map if jemalloc could not read it.
  std::string_view dump(const Jemalloc& jemalloc, const std::function<std::string()>& find_maps = own_maps);
  /// Takes in what has been written to `descriptor()`, and returns `text()`.
  std::string_view reread();
  [[nodiscard]] int descriptor() const { return file_.get(); }
  /// Throws `Error`.
  void append(std::string_view more) { write_at(text().size(), more); }
  void replace(std::string_view text) { write_at(0, text); }
  /// Valid until the next change. It is mapped, as a copy would double the memory and add a fifth to the time.
  [[nodiscard]] std::string_view text() const { return {text_.get(), text_.get_deleter().size}; }

  /// Copies this process's memory by way of the kernel, which fails, where a plain read would crash, if another thread
  /// has just unmapped it.
  [[nodiscard]] bool copy_from(std::uint64_t address, std::span<char> into) const;

 private:
  void map(std::size_t size);
  void write_at(std::size_t size, std::string_view more);

  Descriptor file_;
  std::unique_ptr<char, Unmap> text_;
};

}  // namespace jeheap::detail
