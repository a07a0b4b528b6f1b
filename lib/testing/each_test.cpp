// The check around each test, for every framework. A search at both ends of a test says which one lost an object.

#include <cstdlib>
#include <deque>
#include <jeheap/each_test.hpp>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "testing/leak_report.hpp"
#include "testing/leak_text.hpp"
#include "testing/test_settings.hpp"
#include "testing/tracking/tracker.hpp"

namespace jeheap::detail {
namespace {

constinit bool header_wants_only_lost = false;

class TestRun : Pinned {
 public:
  // Never destroyed, as the last search is made at exit.
  static TestRun& current() {
    static auto* const run = new TestRun();
    return *run;
  }

  void begin_suite(std::string_view name) {
    suite_ = name;
    suite_start_ = begin_period_outside_tests();
  }

  void begin_test(std::string_view name, const void* return_address) {
    scope_.reset();
    test_ = suite_.empty() ? std::string(name) : suite_ + '.' + std::string(name);
    failure_ = setup_failure_;
    if (!is_on()) return;
    is_in_test_ = true;
    is_abandoned_ = false;
    note_failure([&] {
      start_path_ = OpenFrames::here();
      search_outside_tests(start_path_.caller_at(return_address), true);
    });
    start_path_.without_registers();
    periods_.push_back({++current_epoch, "in the test " + test_});
    try {
      scope_.emplace(options());
    } catch (const Error& error) {
      failure_ = blindness(error);
    }
  }

  void abandon_test() {
    is_abandoned_ = true;
    scope_.reset();
    failure_.clear();
  }

  std::string end_test(bool has_passed, const void* return_address) {
    if (!has_passed) abandon_test();
    if (!std::exchange(is_in_test_, false)) return std::exchange(failure_, {});
    note_failure([&] { judge_test(OpenFrames::here().caller_since(start_path_, return_address)); });
    // What a test was let off must not be laid on a later one that drops it.
    periods_.back().is_excused = !scope_ || !only_lost();
    if (is_abandoned_) failure_.clear();
    scope_.reset();
    begin_period_outside_tests();
    return verdict(test_, std::exchange(failure_, {}));
  }

  std::string end_suite(const void* return_address) {
    if (!is_on()) return {};
    note_failure([&] {
      search_outside_tests(OpenFrames::here().caller_at(return_address), true);
      failure_ = describe_outside(std::exchange(of_suite_, {}));
    });
    const std::string suite = std::exchange(suite_, {});
    begin_period_outside_tests();
    return verdict("the suite " + suite, std::exchange(failure_, {}));
  }

  std::string end_run(const void* return_address) {
    if (!is_on()) return {};
    note_failure([&] { search_outside_tests(OpenFrames::here().caller_at(return_address), false); });
    return verdict_on_run();
  }

  void fail_at_exit(const std::string& failure) {
    print_notice(failure);
    must_fail_ = true;
  }

 private:
  /// A stretch of the run, for saying when an object was allocated.
  struct Period {
    Epoch start;
    std::string words;
    bool is_excused = false;
  };

  TestRun() {
    try {
      settings_ = TestSettings::read(each_test_options());
    } catch (const Error& error) {
      setup_failure_ = std::string(error.what()) + '\n';
    }
    on_exit(check_at_exit, this);
  }

  static void check_at_exit(int status, void* argument) {
    auto& run = *static_cast<TestRun*>(argument);
    // A test that calls `exit`, as a death test's child does, has not had the chance to free anything.
    if (getpid() != run.process_ || run.is_in_test_ || run.test_.empty() || !run.is_on()) return;
    if (run.only_lost()) run.search_after_main(__builtin_return_address(0));
    // glibc lets a handler call this again. It runs the other handlers, and ends with the later status.
    if (run.must_fail_ && status == 0) std::exit(EXIT_FAILURE);
  }

  // The frames of `main` lay over those of the initialisers, and may have hidden a leak of theirs until now. Later
  // objects are left alone, as the destructors of the tests' statics have run, and have dropped what those held.
  void search_after_main(const void* return_address) {
    const CheckWork work;
    note_failure([&] {
      search(OpenFrames::here().caller_at(return_address), false, [this](ObjectSlot slot, ObjectRecord record) {
        if (&period_of(record) == &periods_.front()) add_outside_tests(slot, record);
      });
    });
    if (const std::string failure = verdict_on_run(); !failure.empty()) fail_at_exit(failure);
  }

  std::string verdict_on_run() {
    note_failure([&] { failure_ += describe_outside(std::exchange(of_run_, {})); });
    // The first release passed such a program, and a library's initialiser is seldom the user's to mend.
    if (!only_lost() && !failure_.empty())
      print_notice(std::exchange(failure_, {}) + "note: this fails nothing unless JEHEAP_LEAKS is lost.\n");
    return verdict("the run", std::exchange(failure_, {}));
  }

  [[nodiscard]] bool is_on() const { return !settings_.is_off && setup_failure_.empty(); }
  [[nodiscard]] bool only_lost() const {
    return settings_.only_lost.value_or(header_wants_only_lost || each_test_options().only_lost);
  }
  [[nodiscard]] static const LeakCheckOptions& options() { return each_test_options(); }

  static std::string blindness(const Error& error) {
    return options().skip_if_blind ? "" : std::string(error.what()) + '\n';
  }

  template <typename Action>
  void note_failure(Action action) {
    try {
      action();
    } catch (const Error& error) {
      failure_ = error.code() == ErrorCode::blind ? blindness(error) : std::string(error.what()) + '\n';
    }
  }

  Epoch begin_period_outside_tests() {
    return periods_
        .emplace_back(Period{++current_epoch,
                             suite_.empty() ? "between tests" : "in the set-up or tear-down of the suite " + suite_})
        .start;
  }

  [[nodiscard]] const Period& period_of(ObjectRecord record) const {
    return *std::prev(std::ranges::upper_bound(periods_, record.born, {}, &Period::start));
  }

  /// Shows `use` what is newly lost, unless it was excused.
  template <typename Use>
  void search(const CallerState& caller, bool may_be_partial, Use use) {
    try {
      const Search search(caller, {.may_be_partial = may_be_partial && !settings_.searches_completely, .shuns = true});
      was_any_partial_ = was_any_partial_ || search.was_partial();
      if (scope_ && only_lost()) print_doubts(test_, search);
    } catch (const Error&) {
      // What is live can be told without it.
      if (only_lost()) throw;
    }
    for_each_lost(std::exchange(lost_seen_, lost_count()), [&](ObjectSlot slot, ObjectRecord record) {
      if (!period_of(record).is_excused) use(slot, record);
    });
  }

  void add_outside_tests(ObjectSlot slot, ObjectRecord record) {
    add_lost(!suite_.empty() && record.born >= suite_start_ ? of_suite_ : of_run_, slot, record,
             period_of(record).words);
  }

  void search_outside_tests(const CallerState& caller, bool may_be_partial) {
    search(caller, may_be_partial, [this](ObjectSlot slot, ObjectRecord record) { add_outside_tests(slot, record); });
  }

  void judge_test(const CallerState& caller) {
    const bool counts_live = scope_ && !only_lost();
    LeakFindings findings = !scope_                 ? LeakFindings()
                            : options().count_freed ? find_allocated(*scope_)
                            : counts_live           ? find_live(*scope_, options().suppressions, caller)
                                                    : LeakFindings();
    search(caller, true, [&](ObjectSlot slot, ObjectRecord record) {
      // Only a shallow object is known to have been held when the test began.
      const bool is_new = record.born >= periods_.back().start;
      if (!is_new && !record.shallow) return add_outside_tests(slot, record);
      if (options().count_freed || (is_new && counts_live && record.standing == Standing::ordinary)) return;
      add_lost(findings, slot, record, is_new ? std::string_view() : period_of(record).words);
    });
    if (scope_) failure_ = judge(std::move(findings), options(), &*scope_);
  }

  /// Returns why they fail the check, or nothing.
  std::string judge(LeakFindings findings, const LeakCheckOptions& with, const Scope* scope) const {
    if (findings.empty() && (scope == nullptr || scope->trace() == nullptr)) return {};
    const LeakReport report = LeakReportAccess::make(findings, with, scope);
    if (report.clean()) return {};
    if (settings_.suppressions_to_write.empty()) return describe(report);
    std::set<std::string> patterns =
        patterns_for(NamedStacks(stacks_in(without_suppressed(std::move(findings), with.suppressions)), Naming::lines));
    const bool is_covered = patterns.erase("") == 0 && !patterns.empty();
    add_to_suppressions_file(settings_.suppressions_to_write, patterns);
    return is_covered ? ""
                      : describe(report) +
                            "note: some of this has no frame of its own that a suppression could name. Build with -g, "
                            "and with -fno-optimize-sibling-calls.\n";
  }

  [[nodiscard]] std::string describe_outside(LeakFindings findings) const {
    const std::string text = judge(std::move(findings), {.suppressions = options().suppressions}, nullptr);
    if (text.empty()) return {};
    return "outside any one test, " + text +
           (was_any_partial_ ? "note: the heap is large, and was not searched completely after every test. If a test "
                               "lost this, JEHEAP_LEAK_SEARCH=complete will say which.\n"
                             : "");
  }

  [[nodiscard]] std::string verdict(std::string_view subject, std::string failure) const {
    if (failure.empty() || !settings_.only_reports) return failure;
    print_notice(printable(subject) + ": " + failure);
    return {};
  }

  TestSettings settings_;
  std::string setup_failure_;
  pid_t process_ = getpid();
  std::deque<Period> periods_ = {{0, "before the first test"}};  ///< Findings point to their words.
  std::size_t lost_seen_ = 0;
  bool was_any_partial_ = false;
  LeakFindings of_run_;
  bool must_fail_ = false;

  std::string suite_;
  Epoch suite_start_ = 0;
  LeakFindings of_suite_;

  std::string test_;
  bool is_in_test_ = false;
  bool is_abandoned_ = false;
  OpenFrames start_path_;
  std::optional<Scope> scope_;  ///< Empty if the test is not being checked.
  std::string failure_;
};

}  // namespace

bool prefer_only_lost() { return header_wants_only_lost = true; }

void begin_suite(std::string_view name) {
  const CheckWork work;
  TestRun::current().begin_suite(name);
}

void begin_test(std::string_view name) {
  const CheckWork work;
  TestRun::current().begin_test(name, __builtin_return_address(0));
}

std::string end_test(bool has_passed) {
  const CheckWork work;
  return TestRun::current().end_test(has_passed, __builtin_return_address(0));
}

std::string end_suite() {
  const CheckWork work;
  return TestRun::current().end_suite(__builtin_return_address(0));
}

std::string end_run() {
  const CheckWork work;
  return TestRun::current().end_run(__builtin_return_address(0));
}

void end_run_failing_at_exit() {
  const CheckWork work;
  TestRun& run = TestRun::current();
  if (const std::string failure = run.end_run(__builtin_return_address(0)); !failure.empty()) run.fail_at_exit(failure);
}

std::string describe(const LeakReport& report) {
  const IgnoreLeaks ignore;
  return LeakReportAccess::text_of(report);
}

}  // namespace jeheap::detail

namespace jeheap::inline v1 {

LeakCheckOptions& each_test_options() {
  // Never destroyed, as the last search is made at exit.
  static auto* const options = new LeakCheckOptions();
  return *options;
}

void skip_leak_check() {
  const detail::CheckWork work;
  detail::TestRun::current().abandon_test();
}

}  // namespace jeheap::inline v1
