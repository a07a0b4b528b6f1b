#pragma once

#include <cstdint>
#include <jeheap/allocation_log.hpp>
#include <optional>
#include <vector>

#include "base/intern.hpp"
#include "model/data.hpp"

namespace jeheap::detail {

/// Weighted values, in memory that does not grow with their number. Those that agree in ten leading bits share a
/// bucket.
class Histogram {
 public:
  void add(std::uint64_t value, double weight);
  void add(const Histogram& other);

  [[nodiscard]] double mean() const { return weight_ > 0 ? sum_ / weight_ : 0; }
  /// For each rising percent, the least value that has that share of the weight at or below it.
  [[nodiscard]] std::vector<std::uint64_t> percentiles(const std::vector<double>& percents) const;

 private:
  struct Bucket {
    double weight = 0;
    std::uint64_t largest = 0;
  };

  void put(std::uint64_t value, double weight);

  NumberMap<Bucket> buckets_;
  std::uint64_t least_ = ~std::uint64_t{0};
  double sum_ = 0;
  double weight_ = 0;
};

struct FreedObjects {
  std::size_t samples = 0;
  Histogram lifetimes;
  Histogram sizes;
};

struct LoggedObject {
  std::uint64_t allocated;  ///< In nanoseconds, on the log's own clock.
  std::uint64_t freed;      ///< `still_live` if it was not.
  std::uint64_t size;
  SampleId sample;

  static constexpr std::uint64_t still_live = ~std::uint64_t{0};
};

struct LogData {
  Profile profile;
  Table<SampleId, FreedObjects> freed;
  std::optional<std::vector<LoggedObject>> objects;
};

/// How many objects one sample of this size stands for.
inline double sample_weight(std::uint64_t size, double interval) {
  return interval <= 1 ? 1 : 1 / sampling_probability(static_cast<double>(size), interval);
}

struct LogAccess {
  static const LogData& data(const AllocationLog& log) { return *log.data_; }
  static AllocationLog wrap(LogData&& data) { return AllocationLog(std::make_shared<const LogData>(std::move(data))); }
};

}  // namespace jeheap::detail
