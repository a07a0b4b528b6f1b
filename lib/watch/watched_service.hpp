#pragma once

#include <jeheap/top.hpp>
#include <jeheap/trend.hpp>
#include <map>

namespace jeheap::detail {

/// What `jeheap watch` knows of a service: each process as it last was, and how it got there.
class WatchedService {
 public:
  struct Row {
    std::uint64_t pid = 0;
    TopRow now;
    std::optional<TrendRow> trend;
    std::vector<double> times;  ///< Of the trend's values.

    [[nodiscard]] double change() const { return trend ? trend->change : 0; }
  };

  explicit WatchedService(Query query);

  void add(const Profile& dump);
  /// From now on the verdict and the changes are those since the latest dumps, or with `false` since the start again.
  void set_baseline(bool is_set);
  /// Works out the fields below.
  void update();

  [[nodiscard]] Metric metric() const { return query_.metric; }
  [[nodiscard]] bool has_baseline() const { return since_baseline_.has_value(); }

  std::optional<Trend> trend;
  std::vector<Row> rows;
  std::optional<RssBreakdown> memory;  ///< Of the processes that are running, together.
  double total = 0;
  std::size_t process_count = 0;
  std::string name;  ///< Of the largest process.
  std::vector<std::string> warnings;

 private:
  void add_process(const Top& latest);

  Query query_;
  Series whole_;
  std::optional<Series> since_baseline_;
  std::map<std::uint64_t, Top> latest_;  ///< By pid.
};

}  // namespace jeheap::detail
