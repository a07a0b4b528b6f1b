#pragma once

#include <cstdint>

namespace jeheap::detail {

/// Objects and bytes as a dump prints them.
struct RawPair {
  std::uint64_t objects = 0;
  std::uint64_t bytes = 0;
};

/// Tells whether a dump's stacks account for its header. A dump has no end mark, so this is how a cut shows.
///
/// Up to jemalloc 5.2, the printed counts add up exactly. Later ones print rounded stand-ins, which add up only once
/// sampling is undone, and only within their rounding.
class Completeness {
 public:
  /// An interval of 0 means that the counts are not samples.
  explicit Completeness(double interval) : interval_(interval) {}

  void add(RawPair stack);
  [[nodiscard]] bool matches(RawPair header) const;
  /// Whether the header clearly holds more than the stacks.
  [[nodiscard]] bool falls_short_of(RawPair header) const;

 private:
  struct Sum {
    double value = 0;
    double squared_error = 0;
  };
  struct Scaled {
    Sum objects;
    Sum bytes;
  };

  [[nodiscard]] Scaled scale(RawPair pair) const;

  double interval_;
  RawPair raw_;
  Scaled scaled_;
};

}  // namespace jeheap::detail
