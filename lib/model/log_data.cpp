#include "model/log_data.hpp"

#include <algorithm>
#include <bit>

#include "base/transformed.hpp"

namespace jeheap::detail {

void Histogram::put(std::uint64_t value, double weight) {
  const auto dropped = static_cast<unsigned>(std::bit_width(value >> 10U));
  Bucket& bucket = buckets_[value >> dropped << dropped];
  bucket.weight += weight;
  bucket.largest = std::max(bucket.largest, value);
  weight_ += weight;
}

void Histogram::add(std::uint64_t value, double weight) {
  put(value, weight);
  least_ = std::min(least_, value);
  sum_ += static_cast<double>(value) * weight;
}

void Histogram::add(const Histogram& other) {
  for (const auto& [key, bucket] : other.buckets_) put(bucket.largest, bucket.weight);
  least_ = std::min(least_, other.least_);
  sum_ += other.sum_;
}

std::vector<std::uint64_t> Histogram::percentiles(const std::vector<double>& percents) const {
  std::vector<Bucket> sorted = transformed(buckets_, [](const auto& one) { return one.second; });
  if (sorted.empty()) return {};
  std::ranges::sort(sorted, {}, &Bucket::largest);
  std::vector<std::uint64_t> values;
  double below = 0;
  std::size_t at = 0;
  for (const double percent : percents) {
    // The margin is for rounding, where the share falls exactly between two values.
    const double wanted = percent / 100 * weight_ * (1 - 1e-12);
    while (at + 1 < sorted.size() && (percent == 100 || below + sorted[at].weight < wanted))
      below += sorted[at++].weight;
    values.push_back(percent == 0 ? least_ : sorted[at].largest);
  }
  return values;
}

}  // namespace jeheap::detail
