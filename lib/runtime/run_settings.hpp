#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace jeheap::detail {

/// What `jeheap run` tells its preload library, through the environment. The two are always of one version.
struct RunSettings {
  static constexpr const char* variable = "JEHEAP_RUN";
  /// For a program with a jemalloc that it does not export: its file's inode, `mallctl`'s link-time address and the
  /// prefix, with commas between.
  static constexpr const char* control_variable = "JEHEAP_MALLCTL";

  std::uint64_t every_ms = 10'000;
  std::uint64_t signal = 0;
  std::uint64_t log = 0;
  std::uint64_t runner = 0;  ///< The pid of `jeheap run`. Dumps carry it as the label `run`.
  /// Random numbers. Any user may reach the collector's socket or take its name, so each side proves who it is.
  std::uint64_t socket_name = 0;
  std::uint64_t guest_secret = 0;
  std::uint64_t collector_secret = 0;
  std::string directory;

  [[nodiscard]] std::string encoded() const {
    return fmt::format("{},{},{},{},{},{},{},{}", every_ms, signal, log, runner, socket_name, guest_secret,
                       collector_secret, directory);
  }

  static RunSettings decode(std::string_view text) {
    const auto next = [&] { return to_number(take_until(text, ',')).value_or(0); };
    return {next(), next(), next(), next(), next(), next(), next(), std::string(text)};
  }
};

}  // namespace jeheap::detail
