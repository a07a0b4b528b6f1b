#pragma once

#include <functional>
#include <map>

#include "analysis/series.hpp"

namespace jeheap::detail {

/// When a dump was taken, or else its file was written, in seconds since 1970; 0 if neither is known.
double seconds_of(const SeriesDump& dump);

/// When each of a service's processes was there, judged by the dumps of them all.
class Lifespans {
 public:
  struct Span {
    double first = 0;  ///< As `seconds_of` gives them.
    double last = 0;
    double pace = 0;  ///< The usual time between its dumps, or else between other processes'; 0 if none is known.
    bool exited = false;
    /// It was gone well before the service's last dump. Without times of its own, that takes a dump at exit.
    bool long_ended = false;
  };

  /// The processes must outlive it. If `counts` is set, the service is only those that it accepts.
  explicit Lifespans(const SeriesProcesses& processes, const std::function<bool(const SeriesProcess&)>& counts = {});

  const Span& operator[](const SeriesProcess& process) const { return spans_.at(&process); }
  [[nodiscard]] double start() const { return start_; }
  [[nodiscard]] double end() const { return end_; }
  /// Whether it had ended, after under half of the time that the service was watched.
  [[nodiscard]] bool is_brief(const SeriesProcess& process) const;

  /// A process that has been silent for this many of its usual gaps between dumps is no longer dumping.
  static constexpr double silent_gaps = 3;

 private:
  std::map<const SeriesProcess*, Span> spans_;
  double start_ = 0;
  double end_ = 0;
};

}  // namespace jeheap::detail
