// A check that the program opens itself, from C++ or from C.

#include <jeheap/leak_check.h>

#include <cstdio>

#include "base/fail.hpp"
#include "testing/leak_report.hpp"
#include "testing/tracking/tracker.hpp"

namespace jeheap::detail {

/// Each `return_address` is that of the public function, whose own frames a search must not look at.
class OpenCheck : Pinned {
 public:
  OpenCheck(LeakCheckOptions options, const void* return_address) : options_(std::move(options)) {
    options_.only_lost = options_.only_lost && !options_.count_freed;
    unless_blind([&] {
      scope_.emplace(options_);
      // What is lost already is not this check's.
      if (options_.only_lost) const Search search(OpenFrames::here().caller_at(return_address), {.shuns = true});
    });
    first_lost_ = lost_count();
  }

  LeakReport finish(const void* return_address) {
    LeakFindings findings;
    if (scope_ && blind_.empty())
      unless_blind([&] { findings = find(*scope_, OpenFrames::here().caller_at(return_address)); });
    if (!scope_ || !blind_.empty()) return LeakReportAccess::skipped(blind_);
    return LeakReportAccess::make(std::move(findings), options_, &*scope_);
  }

  /// False in a forked child, and while an exception is on its way out of the scope.
  [[nodiscard]] bool could_have_finished() const {
    return getpid() == process_ && std::uncaught_exceptions() <= exceptions_;
  }

 private:
  template <typename Action>
  void unless_blind(Action action) {
    try {
      action();
    } catch (const Error& error) {
      if (!options_.skip_if_blind) throw;
      blind_ = error.what();
    }
  }

  [[nodiscard]] LeakFindings find(const Scope& scope, const CallerState& caller) const {
    if (options_.count_freed) return find_allocated(scope);
    if (!options_.only_lost) return find_live(scope, options_.suppressions, caller);
    const Search search(caller, {.shuns = true});
    print_doubts("a leak check", search);
    LeakFindings findings;
    for_each_lost(first_lost_, [&](ObjectSlot slot, ObjectRecord record) {
      add_lost(findings, slot, record, record.born < scope.start() ? "before this check began" : "");
    });
    return findings;
  }

  LeakCheckOptions options_;
  std::optional<Scope> scope_;
  std::string blind_;
  std::size_t first_lost_ = 0;
  pid_t process_ = getpid();
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace jeheap::detail

using namespace jeheap::detail;

namespace jeheap::inline v1 {

LeakCheck::LeakCheck() : LeakCheck(LeakCheckOptions{}) {}

LeakCheck::LeakCheck(LeakCheckOptions options) {
  const CheckWork work;
  open_ = std::make_unique<OpenCheck>(std::move(options), __builtin_return_address(0));
}

LeakCheck::~LeakCheck() {
  if (open_ && open_->could_have_finished())
    print_notice("a LeakCheck was destroyed before its finish() was called, so it has checked nothing.\n");
}

LeakReport LeakCheck::finish() {
  const CheckWork work;
  if (!open_) fail(ErrorCode::invalid_argument, "this leak check has finished already. Make another.");
  return std::exchange(open_, nullptr)->finish(__builtin_return_address(0));
}

// The fences keep link-time optimisation from moving an allocation across the count, or dropping both changes.
IgnoreLeaks::IgnoreLeaks() {
  ++thread_tracking.ignored;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

IgnoreLeaks::~IgnoreLeaks() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  --thread_tracking.ignored;
}

}  // namespace jeheap::inline v1

struct jeheap_leak_check : OpenCheck {
  using OpenCheck::OpenCheck;
};

jeheap_leak_check* jeheap_leak_check_begin(jeheap_leak_mode mode) try {
  const CheckWork work;
  return new jeheap_leak_check({.skip_if_blind = true, .only_lost = mode == JEHEAP_LEAKS_LOST},
                               __builtin_return_address(0));
} catch (const std::exception&) {
  return nullptr;
}

long jeheap_leak_check_finish(jeheap_leak_check* check, FILE* out) try {
  const CheckWork work;
  if (check == nullptr) fail(jeheap::ErrorCode::invalid_argument, "it could not begin, for want of memory.");
  const jeheap::LeakReport report = std::unique_ptr<jeheap_leak_check>(check)->finish(__builtin_return_address(0));
  if (out != nullptr && (!report.clean() || !report.skipped().empty()))
    std::fputs(LeakReportAccess::text_of(report).c_str(), out);
  return report.skipped().empty() ? static_cast<long>(report.objects()) : -1;
} catch (const std::exception& error) {
  if (out != nullptr) std::fprintf(out, "not checked: %s\n", error.what());
  return -1;
}
