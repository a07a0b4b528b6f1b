#include "testing/leak_report.hpp"

#include <fmt/ranges.h>

#include <cstdio>
#include <ostream>

#include "base/text.hpp"
#include "base/transformed.hpp"
#include "testing/leak_text.hpp"
#include "testing/patterns.hpp"

namespace jeheap::detail {
namespace {

std::vector<std::pair<StackRef, Tally>> tallies_of(const LeakFindings& findings) {
  return transformed(findings, [](const auto& one) { return std::pair(one.first.first, one.second.all); });
}

std::string describe_budget(const Budget& budget) {
  std::vector<std::string> limits;
  if (budget.objects != Budget().objects) limits.push_back(plural(budget.objects, "object"));
  if (budget.bytes != Budget().bytes) limits.push_back(plural(budget.bytes, "byte"));
  if (budget.peak_bytes != Budget().peak_bytes) limits.push_back(plural(budget.peak_bytes, "byte") + " at once");
  return limits.empty() ? "any amount" : fmt::format("{}", fmt::join(limits, " and "));
}

std::string describe_total(const LeakReport& report, const LeakCheckOptions& options) {
  const Budget& budget = options.budget;
  const bool limits_peak = budget.peak_bytes != Budget().peak_bytes;
  if (report.objects() == 0 && report.clean()) return options.count_freed ? "no allocations\n" : "no leaks\n";
  std::string text = fmt::format("{} {}, {}", options.count_freed ? "allocated" : "leaked",
                                 plural(report.objects(), "object"), plural(report.bytes(), "byte"));
  if (limits_peak) text += ", with a peak of " + plural(report.peak_bytes(), "byte");
  if (budget.objects != 0 || budget.bytes != 0 || limits_peak)
    text += (report.clean() ? ", within the budget of " : ", over the budget of ") + describe_budget(budget);
  return text + '\n';
}

bool is_all_held(const LeakFindings& findings) {
  return std::ranges::all_of(findings,
                             [](const auto& entry) { return entry.second.lost == 0 && !entry.second.holders.empty(); });
}

}  // namespace

void print_notice(const std::string& text) {
  std::fflush(stdout);
  // The stream `stderr` takes no bytes once a test has written a wide character to it.
  dprintf(STDERR_FILENO, "jeheap: %s", text.c_str());
}

void print_doubts(std::string_view subject, const Search& search) {
  if (search.newly_doubted() == 0) return;
  print_notice(
      fmt::format("{}: {} may be lost. The only pointer that leads there may just be the end of a full buffer, so this "
                  "fails nothing.\n",
                  printable(subject), plural(search.newly_doubted(), "object")));
}

LeakFindings without_suppressed(LeakFindings findings, const Suppressions& suppressions) {
  std::set<StackRef> stacks = stacks_in(findings);
  drop_suppressed(stacks, suppressions);
  std::erase_if(findings, [&](const auto& entry) { return !stacks.contains(entry.first.first); });
  return findings;
}

LeakReport LeakReportAccess::make(LeakFindings findings, const LeakCheckOptions& options, const Scope* scope) {
  findings = without_suppressed(std::move(findings), options.suppressions);
  const NamedStacks named(tallies_of(findings), Naming::lines);
  LeakReport report(named.profile());
  for (const auto& [key, finding] : findings) {
    report.objects_ += finding.all.objects;
    report.bytes_ += finding.all.bytes;
    report.lost_objects_ += finding.lost;
  }
  const LeakFindings peak =
      scope != nullptr && scope->trace() != nullptr ? find_peak(*scope, options.suppressions) : LeakFindings();
  for (const auto& [key, finding] : peak) report.peak_bytes_ += finding.all.bytes;
  const bool is_over = report.objects_ > options.budget.objects || report.bytes_ > options.budget.bytes;
  report.clean_ = !is_over && report.peak_bytes_ <= options.budget.peak_bytes;
  report.text_ = describe_total(report, options);
  if (report.clean_) return report;
  report.text_ += is_over ? describe_findings(findings, named, options.count_freed ? "allocated" : "leaked")
                          : describe_findings(peak, NamedStacks(tallies_of(peak), Naming::lines), "had at the peak");
  for (const std::string& warning : top(report.profile(), {.limit = 1}).warnings)
    report.text_ += "note: " + warning + '\n';
  if (is_over && is_all_held(findings)) {
    report.text_ +=
        "note: all of this is still held, and none is lost. To report only what is lost, set JEHEAP_LEAKS=lost for the "
        "check around each test, or only_lost for one of your own.\n";
  }
  return report;
}

LeakReport LeakReportAccess::skipped(std::string cause) {
  LeakReport report(profile_of_stacks({}, {}));
  report.text_ = "not checked: " + cause + '\n';
  report.skipped_ = std::move(cause);
  return report;
}

}  // namespace jeheap::detail

namespace jeheap::inline v1 {

std::ostream& operator<<(std::ostream& out, const LeakReport& report) {
  const IgnoreLeaks ignore;
  return out << report.text_;
}

}  // namespace jeheap::inline v1
