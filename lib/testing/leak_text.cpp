#include <fmt/core.h>

#include <algorithm>
#include <jeheap/leak_check.hpp>
#include <map>
#include <ostream>

#include "base/text.hpp"
#include "testing/false_alarms.hpp"

namespace jeheap::inline v1 {

using namespace detail;

namespace {

constexpr std::size_t most_sites = 20;
constexpr std::size_t most_callers = 12;

struct CallSite {
  double objects = 0;
  double bytes = 0;
  double heaviest = -1;
  std::vector<SiteId> path;  // of the stack that holds most
};

std::string amount(double objects, double bytes) {
  return plural(static_cast<std::size_t>(objects), "object") + ", " + plural(static_cast<std::size_t>(bytes), "byte");
}

class Describer {
 public:
  explicit Describer(const ProfileData& data) : data_(data), sites_(data) {}

  std::string describe(std::string_view verb) {
    std::map<std::string, CallSite> by_place;
    for (const SampleId sample : data_.samples.ids()) {
      const std::vector<SiteId> path = users_frames(data_.samples[sample].stack);
      CallSite& site = by_place[path.empty() ? "" : place(path[0]) + function(path[0])];
      const double bytes = data_.now[Metric::inuse_space][sample].value;
      site.objects += data_.now[Metric::inuse_objects][sample].value;
      site.bytes += bytes;
      if (bytes <= site.heaviest) continue;
      site.heaviest = bytes;
      site.path = path;
    }
    std::vector<CallSite> sites;
    sites.reserve(by_place.size());
    for (auto& [key, site] : by_place) sites.push_back(std::move(site));
    std::ranges::stable_sort(sites, std::greater(), &CallSite::bytes);

    std::string text;
    for (std::size_t i = 0; i < std::min(sites.size(), most_sites); ++i) text += describe(sites[i], verb);
    if (sites.size() > most_sites)
      text += fmt::format("and {}; save the report's profile to see all\n",
                          plural(sites.size() - most_sites, "smaller call site"));
    return text;
  }

 private:
  [[nodiscard]] std::vector<SiteId> users_frames(StackId stack) const {
    std::vector<SiteId> frames;
    sites_.expand(stack, frames);
    std::vector<SiteId> kept;
    for (const SiteId site : frames) {
      const std::string name = sites_.label(site, false);
      const bool plumbing =
          sites_[site].standard || runs_user_code(name) || name.starts_with("Catch::") || name.starts_with("testing::");
      const bool runner = name.starts_with("Catch::RunContext::") || name.starts_with("testing::TestInfo::Run") ||
                          name == "testing::Test::Run";
      if (runner) break;
      if (!plumbing) kept.push_back(site);
    }
    if (kept.empty() && !frames.empty()) kept.push_back(frames[0]);
    return kept;
  }

  [[nodiscard]] std::string place(SiteId id) const {
    const Frame* frame = sites_[id].frame;
    if (frame == nullptr || frame->line == 0) return printable(sites_.address_label(sites_[id].location));
    return printable(fmt::format("{}:{}", data_.text(frame->file), frame->line));
  }

  [[nodiscard]] std::string function(SiteId id) const {
    if (sites_[id].frame == nullptr) return "an unnamed function";
    const std::string name = sites_.label(id, false);
    const bool test_case = name.starts_with("C_A_T_C_H_T_E_S_T_") || name.starts_with("____C_A_T_C_H") ||
                           name.starts_with("CATCH2_INTERNAL_TEST_");
    if (!test_case) return printable(name);
    return contains(name, "::") ? "a lambda in the test case" : "the test case";
  }

  [[nodiscard]] std::string describe(const CallSite& site, std::string_view verb) const {
    if (site.path.empty()) return fmt::format("{} {} from an unknown stack\n", verb, amount(site.objects, site.bytes));
    std::string text = fmt::format("{}: {} {}, in {}\n", place(site.path[0]), verb, amount(site.objects, site.bytes),
                                   function(site.path[0]));
    for (std::size_t i = 1; i < std::min(site.path.size(), most_callers); ++i) {
      text += fmt::format("{}:   called from {}\n", place(site.path[i]), function(site.path[i]));
    }
    return text;
  }

  const ProfileData& data_;
  Sites sites_;
};

std::string describe_budget(const Budget& budget) {
  std::string limits;
  if (budget.objects != Budget().objects) limits = plural(budget.objects, "object");
  if (budget.bytes != Budget().bytes) limits += (limits.empty() ? "" : " and ") + plural(budget.bytes, "byte");
  return limits.empty() ? "any amount" : limits;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const LeakReport& report) {
  const IgnoreLeaks ignore;
  if (!report.skipped().empty()) return out << "not checked: " << report.skipped() << '\n';
  if (report.objects() == 0) return out << (report.count_freed_ ? "no allocations\n" : "no leaks\n");
  const std::string_view verb = report.count_freed_ ? "allocated" : "leaked";
  out << verb << ' ' << amount(static_cast<double>(report.objects()), static_cast<double>(report.bytes()));
  if (report.budget_.objects != 0 || report.budget_.bytes != 0)
    out << (report.clean() ? ", within" : ", over") << " the budget of " << describe_budget(report.budget_);
  out << '\n';
  if (report.clean()) return out;
  out << Describer(data_of(report.profile())).describe(verb);
  for (const std::string& warning : top(report.profile(), {.limit = 1}).warnings) out << "note: " << warning << '\n';
  return out;
}

}  // namespace jeheap::inline v1
