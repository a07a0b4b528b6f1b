#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace jeheap::detail {

/// Addresses from `start` up to, but not including, `end`.
struct Range {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  [[nodiscard]] bool empty() const { return end <= start; }
  [[nodiscard]] std::uint64_t size() const { return empty() ? 0 : end - start; }
  [[nodiscard]] bool holds(std::uint64_t address) const { return address >= start && address < end; }
  [[nodiscard]] Range within(Range other) const { return {std::max(start, other.start), std::min(end, other.end)}; }
};

/// Ranges that may touch or overlap, and come in any order.
class RangeSet {
 public:
  void add(Range range) {
    if (range.empty()) return;
    if (!ranges_.empty() && ranges_.back().end == range.start) {
      ranges_.back().end = range.end;
      return;
    }
    is_tidy_ = is_tidy_ && (ranges_.empty() || ranges_.back().end < range.start);
    ranges_.push_back(range);
  }

  /// The parts of `whole` that are in none of them, in order.
  std::vector<Range> gaps_in(Range whole) {
    tidy();
    std::vector<Range> gaps;
    for (auto one = std::ranges::upper_bound(ranges_, whole.start, {}, &Range::end);
         one != ranges_.end() && one->start < whole.end; whole.start = one++->end) {
      if (one->start > whole.start) gaps.push_back({whole.start, one->start});
    }
    if (!whole.empty()) gaps.push_back(whole);
    return gaps;
  }

  /// In order, and apart.
  const std::vector<Range>& ranges() { return tidy(), ranges_; }

  bool holds(std::uint64_t address) {
    tidy();
    const auto one = std::ranges::upper_bound(ranges_, address, {}, &Range::end);
    return one != ranges_.end() && one->holds(address);
  }

 private:
  void tidy() {
    if (is_tidy_) return;
    std::ranges::sort(ranges_, {}, &Range::start);
    std::size_t last = 0;
    for (const Range& one : ranges_) {
      if (one.start > ranges_[last].end) ranges_[++last] = one;
      ranges_[last].end = std::max(ranges_[last].end, one.end);
    }
    ranges_.resize(last + 1);
    is_tidy_ = true;
  }

  std::vector<Range> ranges_;
  bool is_tidy_ = true;
};

}  // namespace jeheap::detail
