#pragma once

#include <cstddef>
#include <filesystem>
#include <iosfwd>
#include <jeheap/jeheap.hpp>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Exact leak checks for tests. Linking `jeheap-testing` sets jemalloc up; nothing else is needed. docs/leak-checks.md
// says what a check cannot see.
namespace jeheap::detail {
class OpenCheck;
struct LeakReportAccess;
struct SuppressionsAccess;

/// In a frame of its own, so that the block leaves no stale pointer in the one that ends the check.
template <typename Block>
[[gnu::noinline]] void run_block(Block&& block) {
  std::forward<Block>(block)();
}
}  // namespace jeheap::detail

namespace jeheap {
inline namespace v1 {

/// Patterns for allocations that are not to be reported. Copies share their patterns and their record of use.
class JEHEAP_API Suppressions {
 public:
  Suppressions();

  /// As in LeakSanitizer, a pattern matches part of any frame's function, file or module. `*` stands for any text, and
  /// `^` and `$` for a name's ends.
  Suppressions& add(std::string_view pattern);
  /// Reads `leak:pattern` lines and `#` comments. Throws `Error` for anything else.
  Suppressions& add_file(const std::filesystem::path& path);
  /// The patterns that have suppressed nothing so far.
  [[nodiscard]] std::vector<std::string> unused() const;

 private:
  friend struct detail::SuppressionsAccess;
  struct State;
  std::shared_ptr<State> state_;
};

/// How much a check lets pass. `{.objects = 3}` leaves the bytes unlimited.
struct Budget {
  /// The most objects.
  std::size_t objects = std::numeric_limits<std::size_t>::max();
  /// The most bytes in all.
  std::size_t bytes = std::numeric_limits<std::size_t>::max();

  /// The most that may be live at once of what the scope allocates, in the bytes asked for.
  std::size_t peak_bytes = std::numeric_limits<std::size_t>::max();

  /// No objects and no bytes.
  static constexpr Budget nothing() { return {0, 0}; }
};

/// What a check counts, and what it lets pass.
struct LeakCheckOptions {
  /// By default, nothing may be left.
  Budget budget = Budget::nothing();
  /// Count every allocation in the scope, even if it was freed, at the size asked for.
  bool count_freed = false;
  Suppressions suppressions = {};  ///< What matches is not counted.
  /// Where the check could not see, give a clean report that says so, instead of throwing.
  bool skip_if_blind = false;
  /// Report only what nothing points to any more, even if it is older than the scope. Otherwise all that the scope
  /// allocated and did not free is reported, held or not. `count_freed` overrides it.
  bool only_lost = false;
};

/// What a check found.
class JEHEAP_API LeakReport {
 public:
  /// Whether the scope kept within its budget.
  [[nodiscard]] bool clean() const { return clean_; }
  /// How many were counted.
  [[nodiscard]] std::size_t objects() const { return objects_; }
  /// A leak's size is rounded up to jemalloc's size class.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// How many of the objects nothing points to.
  [[nodiscard]] std::size_t lost_objects() const { return lost_objects_; }
  /// As in `Budget`. It is 0 unless the check limits it or counts freed objects.
  [[nodiscard]] std::size_t peak_bytes() const { return peak_bytes_; }
  /// Why nothing was checked, if `skip_if_blind` allowed that; otherwise empty.
  [[nodiscard]] const std::string& skipped() const { return skipped_; }
  /// What was counted, for `save` and the reports.
  [[nodiscard]] const Profile& profile() const { return profile_; }

  /// The objects and bytes by call site, largest first, and whether they are lost or what holds them.
  friend JEHEAP_API std::ostream& operator<<(std::ostream& out, const LeakReport& report);

 private:
  friend struct detail::LeakReportAccess;
  explicit LeakReport(const Profile& profile) : profile_(profile) {}

  Profile profile_;
  std::size_t objects_ = 0;
  std::size_t bytes_ = 0;
  std::size_t lost_objects_ = 0;
  std::size_t peak_bytes_ = 0;
  bool clean_ = true;
  std::string skipped_;
  std::string text_;
};

/// Finds what any thread allocates between its construction and `finish`, and has not freed by then, or with
/// `only_lost`, what is lost in that time. Checks may nest.
class JEHEAP_API LeakCheck {
 public:
  /// Both throw `Error`, with the cause, if the check could not have seen a leak.
  LeakCheck();
  /// The same, with other options.
  [[gnu::noinline]] explicit LeakCheck(LeakCheckOptions options);
  LeakCheck(const LeakCheck&) = delete;
  LeakCheck& operator=(const LeakCheck&) = delete;
  /// Ends the scope if `finish` has not, and then says on standard error that nothing was checked.
  ~LeakCheck();

  /// Ends the scope. Call it once, on the thread that began it. Throws `Error` if `only_lost` cannot be told.
  [[nodiscard, gnu::noinline]] LeakReport finish();

 private:
  std::unique_ptr<detail::OpenCheck> open_;
};

/// While it lives, checks overlook what this thread allocates. Such objects count as holding what they point to.
class JEHEAP_API IgnoreLeaks {
 public:
  IgnoreLeaks();
  IgnoreLeaks(const IgnoreLeaks&) = delete;
  IgnoreLeaks& operator=(const IgnoreLeaks&) = delete;
  ~IgnoreLeaks();
};

/// Checks one block.
template <typename Block>
[[nodiscard]] LeakReport check_leaks(Block&& block, LeakCheckOptions options = {}) {
  LeakCheck check(std::move(options));
  detail::run_block(std::forward<Block>(block));
  return check.finish();
}

/// Checks that a block allocates no more than the budget, even for a moment.
template <typename Block>
[[nodiscard]] LeakReport check_allocations(Block&& block, Budget budget = Budget::nothing()) {
  return check_leaks(std::forward<Block>(block), {budget, /*count_freed=*/true});
}

}  // namespace v1
}  // namespace jeheap
