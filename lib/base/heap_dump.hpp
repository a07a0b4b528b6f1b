#pragma once

#include <cstdint>
#include <jeheap/error.hpp>
#include <optional>
#include <span>
#include <string_view>

#include "base/files.hpp"
#include "base/jemalloc.hpp"

namespace jeheap::detail {

/// What keeps this process from being profiled, short of inactive sampling.
std::optional<ErrorCode> find_setup_problem(const Jemalloc& jemalloc);

/// Whether `malloc` is this jemalloc's. True if the build keeps no count to tell by.
bool serves_malloc(const Jemalloc& jemalloc);

/// A file in memory, through which jemalloc's dump is taken. A pipe could deadlock, as jemalloc writes under its locks.
class MemoryFile {
 public:
  /// Throws `Error`.
  MemoryFile();

  /// jemalloc's dump, whole. Throws `Error`: jemalloc itself reports success after a short write.
  [[nodiscard]] Buffer dump(const Jemalloc& jemalloc) const;

  /// Copies this process's memory by way of the kernel, which fails, where a plain read would crash, if another thread
  /// has just unmapped it.
  [[nodiscard]] bool copy_from(std::uint64_t address, std::span<char> into) const;

 private:
  Descriptor file_;
};

}  // namespace jeheap::detail
