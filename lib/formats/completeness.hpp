#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "model/measure.hpp"

namespace jeheap::detail {

/// Objects and bytes as a dump prints them.
struct RawPair {
  std::uint64_t objects = 0;
  std::uint64_t bytes = 0;
};

/// Whether a stack's counts, which jemalloc has not weighed, are evidently of mixed sizes, and it matters. Readers
/// scale such counts by their mean size, which is up to 23% low for a mixture. The error is under 5% while the mean is
/// under a tenth of the interval or over twenty times it.
constexpr bool reads_low_for_mixed_sizes(RawPair counts, std::uint64_t interval) {
  const std::uint64_t mean = counts.objects < 2 ? 0 : counts.bytes / counts.objects;
  // Each size class is a multiple of a quarter of the power of two below it, or else of a page.
  const std::uint64_t step = std::clamp<std::uint64_t>(std::bit_floor(mean) / 4, 1, 4096);
  return mean > interval / 10 && mean <= 20 * interval && interval > 1 && counts.bytes % (counts.objects * step) != 0;
}

/// Tells whether a dump's stacks account for its header. A dump has no end mark, so this is how a cut shows.
///
/// Up to jemalloc 5.2, the printed counts add up exactly. Later ones print rounded stand-ins, which add up only once
/// sampling is undone, and only within their rounding.
class Completeness {
 public:
  /// An interval of 0 means that the counts are not samples.
  explicit Completeness(double interval) : interval_(interval) {}

  void add(const RawPair& stack);
  [[nodiscard]] bool matches(RawPair header) const;
  /// Whether the header clearly holds more than the stacks.
  [[nodiscard]] bool falls_short_of(RawPair header) const;

 private:
  /// With sampling undone. The variances are those of the rounding alone.
  [[nodiscard]] Usage scale(RawPair pair) const;

  double interval_;
  RawPair raw_;
  Usage scaled_;
};

}  // namespace jeheap::detail
