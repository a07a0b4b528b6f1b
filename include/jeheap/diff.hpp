#pragma once

#include <cstddef>
#include <jeheap/query.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace jeheap {
inline namespace v1 {

/// How `diff` lines its two sides up.
struct DiffOptions {
  /// Scale `after` to the total of `before`, metric by metric, to compare shares rather than sizes.
  bool normalize = false;
  /// As in `MergeOptions`. Otherwise the result has no `process`, so that two runs line up sample by sample.
  std::vector<std::string> keep_labels = {};
};

/// `after` minus `before`, with the metrics that both have. The result remembers both sides, for `changes`.
///
/// Frames match by address within one build and by function name across builds, so profiles of different builds must
/// have been symbolized. If they were not, this throws `Error`.
JEHEAP_API Profile diff(const Profile& before, const Profile& after, const DiffOptions& options = {});

/// Whether a change is more than sampling error.
enum class Verdict {
  grew,    ///< Sampling cannot explain the rise, allowing for the number of rows.
  shrank,  ///< The same for a fall.
  unsure,  ///< Suggestive, or in one process and real unless older objects were replaced.
  noise,   ///< Sampling explains it.
};

/// One row's self values, or with `Query::cumulative` its cumulative ones.
struct ChangeRow {
  std::string name;                         ///< As in `TopRow`.
  Estimate before;                          ///< On the earlier side.
  Estimate after;                           ///< On the later side.
  Estimate change;                          ///< `after` minus `before`.
  Verdict verdict = Verdict::noise;         ///< Whether sampling explains the change.
  std::vector<std::string> callers;         ///< The call path that holds most of the change, as in `TopRow`.
  std::vector<double> caller_shares;        ///< As in `TopRow`.
  std::string file;                         ///< As in `TopRow`.
  unsigned line = 0;                        ///< The line in `file`.
  std::vector<CallerBranch> branches = {};  ///< As in `TopRow`.
};

/// What changed between two profiles.
struct Changes {
  Profile profile;                            ///< The diff that was judged.
  Metric metric = Metric::inuse_space;        ///< What the figures count.
  Estimate before = {};                       ///< The total of the earlier side.
  Estimate after = {};                        ///< The total of the later side.
  Estimate change = {};                       ///< `after` minus `before`.
  Verdict verdict = Verdict::noise;           ///< For the total.
  bool same_process = false;                  ///< Whether the two sides may share samples.
  std::vector<ChangeRow> rows = {};           ///< Clear changes first, then unsure ones, then noise; each by size.
  std::size_t omitted = 0;                    ///< Rows beyond the limit.
  std::vector<std::string> warnings = {};     ///< As in `Profile::warnings`.
  std::vector<Warning> warning_details = {};  ///< The same, each with its code.
  /// The profiler was reset between the sides. The total is then by the allocator's count, if the dumps have that and
  /// the query covers the live heap; otherwise it may be too low.
  bool across_reset = false;
  bool may_be_too_low = false;  ///< It is across a reset, and has no such count.
  bool cumulative = false;      ///< Whether the rows have cumulative values.
};

/// Judges each row of a profile made by `diff`. Throws `Error` for any other profile.
JEHEAP_API Changes changes(const Profile& difference, const Query& query = {});

/// As the command line and JSON spell it.
JEHEAP_API std::string_view to_string(Verdict verdict);

}  // namespace v1
}  // namespace jeheap
