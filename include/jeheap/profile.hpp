#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <jeheap/export.hpp>
#include <jeheap/warning.hpp>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jeheap::detail {
struct ProfileData;
struct ProfileAccess;
}  // namespace jeheap::detail

namespace jeheap {
inline namespace v1 {

/// What is counted. The `alloc_` metrics include freed objects, and jemalloc records them only with `prof_accum:true`.
enum class Metric { inuse_space, inuse_objects, alloc_space, alloc_objects };

/// A figure in bytes or objects. `low` and `high` bound a 95% interval for sampling error. They are NaN where the input
/// does not say how it was sampled, so that a test such as `low > 0` is then false.
struct Estimate {
  double value = 0;  ///< The best estimate.
  double low = 0;    ///< The low end of the interval.
  double high = 0;   ///< Its high end.
};

/// Where a module's names came from.
enum class SymbolStatus {
  missing,   ///< No names: its file was not found, or no `Symbolizer` has run.
  mismatch,  ///< No names: the file found is another build.
  symbols,   ///< Function names only.
  dwarf,     ///< Functions, files, lines and inline frames.
};

/// A program or shared library that appears in a stack.
struct ModuleInfo {
  std::string path;                             ///< As the profiled process saw it.
  std::string build_id;                         ///< In hexadecimal; empty if unknown.
  SymbolStatus status = SymbolStatus::missing;  ///< Whether it has names.
};

/// jemalloc's own counts of bytes, and the kernel's, at the time of a dump.
struct MemoryUse {
  std::uint64_t allocated = 0;  ///< In live objects.
  std::uint64_t active = 0;     ///< In pages that hold any live object.
  std::uint64_t resident = 0;   ///< In those, in freed pages not yet returned, and in jemalloc's own tables.
  std::uint64_t rss = 0;        ///< The whole process's resident set.
};

/// Facts about one dump. Those that it does not record are empty, as most are for a merge or a diff.
struct Metadata {
  std::string source;                     ///< The file or URL that it was read from.
  std::optional<std::uint64_t> pid;       ///< Recorded, or taken from the file's name.
  std::optional<std::uint64_t> sequence;  ///< Its place among the process's dumps, from the file's name.
  std::optional<std::chrono::system_clock::time_point> time;  ///< Recorded, or the file's modification time.
  std::string host;                                           ///< The machine's name.
  std::map<std::string, std::string> labels;  ///< Such as those of `CaptureOptions`, and a monitor's `trigger`.
  std::optional<MemoryUse> memory;            ///< Only dumps that jeheap took have it.
};

/// A heap profile, a merge of several, or the difference between two. It is immutable, cheap to copy, and safe to
/// read from several threads.
class JEHEAP_API Profile {
 public:
  /// Even a move copies: no profile is ever left hollow.
  Profile(const Profile&) = default;
  /// The same.
  Profile& operator=(const Profile&) = default;
  ~Profile() = default;

  /// The whole heap; for a diff, its change. Throws `Error` if the profile lacks the metric.
  [[nodiscard]] Estimate total(Metric metric = Metric::inuse_space) const;
  /// Whether the metric was recorded.
  [[nodiscard]] bool has(Metric metric) const;
  /// True if every stack's values are zero, as in a profile minus itself.
  [[nodiscard]] bool empty() const;
  /// How many dumps went into it; for a diff, into the later side.
  [[nodiscard]] std::size_t inputs() const;
  /// The mean number of bytes between samples: the largest, if inputs differ. 1 means exact, and 0 unknown.
  [[nodiscard]] std::uint64_t sample_interval() const;
  /// The main program's path; empty if unknown.
  [[nodiscard]] std::string program() const;
  /// The program as its user knows it, such as `redis-server` or `python3 app.py`, or else its file's name.
  [[nodiscard]] std::string name() const;
  /// Those that its stacks pass through.
  [[nodiscard]] std::vector<ModuleInfo> modules() const;
  /// Where and when it was taken.
  [[nodiscard]] const Metadata& metadata() const;
  /// What went wrong without making the profile useless. Each is safe to print on a terminal.
  [[nodiscard]] const std::vector<std::string>& warnings() const;
  /// The same, each with its code.
  [[nodiscard]] const std::vector<Warning>& warning_details() const;

 private:
  friend struct detail::ProfileAccess;
  explicit Profile(std::shared_ptr<const detail::ProfileData> data) : data_(std::move(data)) {}
  std::shared_ptr<const detail::ProfileData> data_;
};

/// The enumerator's name, as the command line and JSON spell it.
JEHEAP_API std::string_view to_string(Metric metric);
/// As the command line and JSON spell it.
JEHEAP_API std::string_view to_string(SymbolStatus status);

}  // namespace v1
}  // namespace jeheap
