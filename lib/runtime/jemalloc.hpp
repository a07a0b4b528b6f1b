#pragma once

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace jeheap::detail {

/// The prefixes that we know jemalloc's functions by. The last is that of Rust's crates.
inline constexpr std::array<std::string_view, 3> jemalloc_prefixes = {"", "je_", "_rjem_"};

/// The jemalloc in this process, found at run time.
struct Jemalloc {
  using Mallctl = int (*)(const char*, void*, std::size_t*, void*, std::size_t);

  Mallctl mallctl = nullptr;  ///< Null if there is none.
  std::string_view prefix;    ///< Of its function names, such as `je_`.
  bool profiling = false;     ///< Whether it started with `prof:true`. Without that, some `prof.` calls crash.

  /// Such as `5.3.0`; empty if there is no jemalloc.
  [[nodiscard]] std::string_view version() const {
    const std::string_view described = read<const char*>("version").value_or("");
    return described.substr(0, described.find('-'));
  }

  /// The mean bytes between samples; 0 if profiling is off.
  [[nodiscard]] std::uint64_t sample_interval() const {
    return profiling ? std::uint64_t{1} << read<std::size_t>("prof.lg_sample").value_or(0) : 0;
  }

  template <typename Value>
  [[nodiscard]] std::optional<Value> read(const char* name) const {
    Value value{};
    std::size_t size = sizeof value;
    if (mallctl == nullptr || mallctl(name, static_cast<void*>(&value), &size, nullptr, 0) != 0) return std::nullopt;
    return value;
  }

  /// Returns an errno value, or 0.
  template <typename Value>
  int write(const char* name, Value value) const {
    return mallctl == nullptr ? ENOENT : mallctl(name, nullptr, nullptr, static_cast<void*>(&value), sizeof value);
  }

  /// Returns the old value.
  template <typename Value>
  std::optional<Value> exchange(const char* name, Value value) const {
    Value old{};
    std::size_t size = sizeof old;
    if (mallctl == nullptr || mallctl(name, static_cast<void*>(&old), &size, static_cast<void*>(&value), size) != 0) {
      return std::nullopt;
    }
    return old;
  }
};

/// Of several, the one that is profiling.
Jemalloc find_jemalloc();

/// Each that has a public name, whether or not it is profiling. Where there is none of a prefix, `mallctl` is null.
std::array<Jemalloc, 3> find_every_jemalloc();

/// Has `find_jemalloc` give this one. It must come before any other thread of ours starts.
void choose_jemalloc(const Jemalloc& jemalloc);

}  // namespace jeheap::detail
