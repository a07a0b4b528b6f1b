#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace jeheap::detail {

/// What `jeheap run` tells its preload library, through the environment. The two are always of one version.
struct RunSettings {
  static constexpr const char* variable = "JEHEAP_RUN";

  std::uint64_t every_ms = 10'000;
  std::uint64_t signal = 0;
  std::uint64_t keep_files = 100;
  std::uint64_t keep_bytes = 0;
  std::uint64_t log = 0;
  std::uint64_t runner = 0;  ///< The pid of `jeheap run`. Dumps carry it as the label `run`.
  std::string directory;

  [[nodiscard]] std::string encoded() const {
    return fmt::format("{},{},{},{},{},{},{}", every_ms, signal, keep_files, keep_bytes, log, runner, directory);
  }

  static RunSettings decode(std::string_view text) {
    const auto next = [&] { return to_number(take_until(text, ',')).value_or(0); };
    return {next(), next(), next(), next(), next(), next(), std::string(text)};
  }
};

}  // namespace jeheap::detail
