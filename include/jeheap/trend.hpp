#pragma once

#include <cstddef>
#include <jeheap/query.hpp>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jeheap::detail {
struct SeriesData;
struct SeriesAccess;
}  // namespace jeheap::detail

namespace jeheap {
inline namespace v1 {

/// The shape of one row's values over time.
enum class TrendVerdict {
  growing,    ///< It rose over several dumps and has not levelled off.
  shrinking,  ///< The same for a fall.
  stepped,    ///< It moved to another level and stayed there.
  steady,     ///< No movement that sampling or churn does not explain.
};

/// The worst that a live heap, its sites or RSS did.
enum class ServiceVerdict {
  growing,  ///< Something rose, and has not levelled off.
  stepped,  ///< Something rose, and then stopped.
  unknown,  ///< Nothing was seen to rise, but there were too few dumps, or RSS or a process was not seen.
  steady,   ///< Nothing rose.
};

/// One row's self values over one process's dumps, or with `Query::cumulative` its cumulative ones.
struct TrendRow {
  std::string name;                             ///< As in `TopRow`.
  std::size_t process = 0;                      ///< An index into `Trend::processes`.
  std::vector<double> values;                   ///< One for each of that process's dumps.
  double per_dump = 0;                          ///< The least-squares slope of `values`.
  TrendVerdict verdict = TrendVerdict::steady;  ///< The shape of `values`.
  std::optional<double> per_hour = {};          ///< The same slope by time, if the dumps record it.
  double change = 0;                            ///< From the start to the end, without the swings.
  bool too_soon = false;                        ///< It stepped up so near the end that this may be the start of a leak.

  /// As in `TopRow`. They describe the rise if there was one, and otherwise the last dump.
  std::vector<std::string> callers = {};
  std::vector<double> caller_shares = {};   ///< As in `TopRow`.
  std::vector<CallerBranch> branches = {};  ///< As in `TopRow`.
  std::string file = {};                    ///< As in `TopRow`.
  unsigned line = 0;                        ///< The line in `file`.

  /// Whether it is growing, or stepped up.
  [[nodiscard]] bool rose() const {
    return verdict == TrendVerdict::growing || (verdict == TrendVerdict::stepped && change > 0);
  }
};

/// How much a process grew, and where.
struct Growth {
  double amount = 0;        ///< Of its RSS or its live heap, whichever rose more; if neither did, of its sites.
  double still_rising = 0;  ///< The largest change among its RSS, its heap and its sites that has not levelled off.
  /// Where most of it is: the name of a row in `TrendProcess::memory` or `outside`. It is empty if RSS was not judged.
  std::string part;
  double in_part = 0;             ///< How much is there.
  std::string mapping;            ///< The mapping that grew there, if it has a name.
  bool mapping_is_fixed = false;  ///< That mapping kept its size, and only filled up.
  std::optional<TrendRow> site;   ///< The likeliest leak, if any row rose.
};

/// One process's dumps, and what they show.
struct TrendProcess {
  std::string program;             ///< The main program's path; empty if unknown.
  std::vector<Metadata> dumps;     ///< In order.
  TrendRow total;                  ///< All that the query keeps.
  std::string name = {};           ///< As its user knows it, such as `nginx: worker process`; empty if unknown.
  std::vector<double> times = {};  ///< Of the dumps, in seconds since 1970; empty unless they record them.
  /// If the dumps record them: `rss`, and then the five parts that `RssBreakdown` has. The verdicts and changes of
  /// `rss` and `outside` leave out the pages of files, and take in swap.
  std::vector<TrendRow> memory = {};
  /// If the dumps record them, the kinds of memory outside the allocator: `anonymous`, `stacks`, `file` and `shared`;
  /// `untouched`, below zero, for pages that were allocated but never written to; and `swap`, which is not resident.
  std::vector<TrendRow> outside = {};
  ServiceVerdict verdict = ServiceVerdict::unknown;  ///< On this process alone.
  Growth growth = {};                                ///< All zero if nothing rose.
  double least_visible_leak = 0;  ///< If nothing rose: a steady leak of less, over all dumps, would have gone unseen.
  bool short_lived = false;       ///< It came and went, with little growth, and so has no say in the service's verdict.
  bool ended = false;             ///< It was gone well before the service's last dump.
};

/// What keeps growing.
struct Trend {
  Metric metric = Metric::inuse_space;               ///< What the figures count.
  std::vector<TrendProcess> processes;               ///< Rows refer to them by index.
  std::vector<TrendRow> rows;                        ///< Likeliest leak first.
  std::size_t omitted = 0;                           ///< Rows beyond the limit.
  std::vector<std::string> warnings;                 ///< As in `Profile::warnings`.
  std::vector<Warning> warning_details = {};         ///< The same, each with its code.
  ServiceVerdict verdict = ServiceVerdict::unknown;  ///< Where it is unknown, the warnings say why.
  double growth = 0;                                 ///< Of all processes together, or of any one if that is more.
  /// False if the query has another metric or picks part of the heap. RSS then has no say in the verdicts.
  bool covers_all_memory = true;
  bool rows_are_sites = true;   ///< False if they are cumulative, or stand for the values of a label.
  bool cumulative = false;      ///< Whether the rows have cumulative values.
  std::size_t short_lived = 0;  ///< How many processes were, with those that are left out for having only one dump.
  double short_lived_peak = 0;  ///< The most that any of those was seen to hold.
};

/// Collects dumps, in any order. It keeps each one's rows, and only a process's first and last dump whole. Dumps of
/// different processes are kept apart. Within a process they are ordered by the times that they record, or else by
/// their numbers, their files' times, or as added. One thread may use it at a time.
class JEHEAP_API Series {
 public:
  /// Each dump is reduced to the query's rows as it is added.
  explicit Series(Query query = {});
  /// The other may then only be destroyed or assigned to.
  Series(Series&& other) noexcept;
  /// The other may then only be destroyed or assigned to.
  Series& operator=(Series&& other) noexcept;
  ~Series();

  /// Also keeps every dump's samples, at about eight bytes each, for `PageOptions::series`. Throws `Error` if a dump
  /// has been added already.
  void keep_samples();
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

/// As the command line and JSON spell it.
JEHEAP_API std::string_view to_string(TrendVerdict verdict);
/// As the command line and JSON spell it.
JEHEAP_API std::string_view to_string(ServiceVerdict verdict);

}  // namespace v1
}  // namespace jeheap
