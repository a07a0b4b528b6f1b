#pragma once

#include <array>
#include <cstdint>
#include <jeheap/warning.hpp>
#include <optional>
#include <span>
#include <vector>

#include "base/hash.hpp"

// jemalloc notes when it sampled each object. A profile keeps that as the bytes that were born in each tenth of a span.
namespace jeheap::detail {

/// Oldest first. Only their proportions matter. All are zero if the ages are unknown.
using AgeTenths = std::array<float, 10>;

struct AgeSpan {
  enum class Kind : std::uint8_t {
    whole_life,           ///< From the process's start until the dump.
    since_oldest_sample,  ///< Sampling began later than the process did.
    between_samples,      ///< A core has no clock, so it is from the oldest sample to the newest.
  };

  std::uint64_t milliseconds = 0;
  Kind kind = Kind::whole_life;
};

/// What a reader of jemalloc's memory found out about ages.
struct MeasuredAges {
  struct Site {
    std::vector<std::uint64_t> stack;
    std::uint64_t thread;
    AgeTenths tenths;
  };

  std::vector<Site> sites = {};
  std::optional<AgeSpan> span = {};
  std::optional<Warning> problem = {};  ///< Why there is no span, if one was wanted.
};

/// Identifies a record of a dump in its notes. docs/formats.md defines it, so it must not change.
inline std::uint64_t age_key(std::span<const std::uint64_t> stack, std::uint64_t thread, std::uint32_t label_set) {
  std::uint64_t key = thread + (std::uint64_t{label_set} << 32U);
  for (const std::uint64_t address : stack) {
    if (address != 0 && address >> 56U == 0) key = MixHash{}(key + address);
  }
  return key;
}

}  // namespace jeheap::detail
