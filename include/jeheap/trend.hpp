#pragma once

#include <cstddef>
#include <jeheap/query.hpp>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace jeheap::detail {
struct SeriesData;
struct SeriesAccess;
}  // namespace jeheap::detail

namespace jeheap::inline v1 {

enum class TrendVerdict {
  growing,    ///< It rose over several dumps and has not levelled off.
  shrinking,  ///< The same for a fall.
  stepped,    ///< It moved to another level and stayed there.
  steady,     ///< No movement that sampling or churn does not explain.
};

/// One row's self values over one process's dumps.
struct TrendRow {
  std::string name;
  std::size_t process = 0;     ///< An index into `Trend::processes`.
  std::vector<double> values;  ///< One for each of that process's dumps.
  double per_dump = 0;         ///< The least-squares slope of `values`.
  TrendVerdict verdict = TrendVerdict::steady;
};

struct TrendProcess {
  std::string program;          ///< The main program's path; empty if unknown.
  std::vector<Metadata> dumps;  ///< In order.
  TrendRow total;
};

/// What keeps growing.
struct Trend {
  Metric metric = Metric::inuse_space;
  std::vector<TrendProcess> processes;
  std::vector<TrendRow> rows;  ///< Likeliest leak first.
  std::size_t omitted = 0;     ///< Rows beyond the limit.
  std::vector<std::string> warnings;
  std::vector<Warning> warning_details = {};
};

/// Collects dumps, in any order, and keeps only each one's rows. Dumps of different processes are kept apart. Within a
/// process they are ordered by sequence number, or else by time, or else as added. One thread may use it at a time.
class JEHEAP_API Series {
 public:
  explicit Series(Query query = {});
  Series(Series&& other) noexcept;
  Series& operator=(Series&& other) noexcept;
  ~Series();

  /// Symbolize the dump first, to have rows by function. Throws `Error` for a diff.
  void add(const Profile& dump);
  /// Whether some process has two dumps.
  [[nodiscard]] bool has_trend() const;
  /// Throws `Error` if there is none. Fewer than five give a warning.
  [[nodiscard]] Trend trend() const;

 private:
  friend struct detail::SeriesAccess;
  std::unique_ptr<detail::SeriesData> state_;
};

JEHEAP_API std::string_view to_string(TrendVerdict verdict);

}  // namespace jeheap::inline v1
