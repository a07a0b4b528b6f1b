#include "testing/leak_text.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "model/frames/known_names.hpp"
#include "testing/false_alarms.hpp"
#include "testing/library_calls.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t most_sites = 20;
constexpr std::size_t most_callers = 12;

/// Frameworks number the functions that they make of test cases, afresh in each file.
bool is_numbered_test_case(std::string_view name) {
  consume(name, "(anonymous namespace)::");
  return starts_with_one_of(name, {"C_A_T_C_H_T_E_S_T_", "____C_A_T_C_H", "CATCH2_INTERNAL_TEST_", "DOCTEST_ANON_"});
}

/// The user's part of a stack, innermost first. If it has none, this is the innermost frame alone.
std::vector<SiteId> users_frames(const Sites& sites, const std::vector<SiteId>& frames) {
  const Names runners = {"Catch::RunContext::",     "testing::TestInfo::Run", "testing::Test::Run",
                         "testing::TestSuite::Run", "doctest::Context::run",  "boost::execution_monitor::"};
  std::vector<SiteId> kept;
  for (const SiteId site : frames) {
    const std::string name = sites.label(site, false);
    if (starts_with_one_of(name, runners)) break;
    if (!sites[site].standard && !runs_user_code(name) && !is_framework(name)) kept.push_back(site);
  }
  if (kept.empty() && !frames.empty()) kept.push_back(frames[0]);
  return kept;
}

std::string describe_holder(const LeakHolder& holder) {
  const std::string file = std::filesystem::weakly_canonical(holder.module, no_throw()).filename();
  const std::string name = holder.module.empty() ? "" : variable_name(holder);
  std::string text;
  switch (holder.kind) {
    case RootKind::variable: text = name.empty() ? "an unnamed variable of " + file : "the variable " + name; break;
    case RootKind::thread_local_variable:
      text = holder.module.empty() ? "a value of pthread_setspecific"
             : name.empty()        ? "an unnamed thread-local variable of " + file
                                   : "the thread-local variable " + name;
      break;
    case RootKind::ignored_object: text = "an object that is ignored"; break;
    case RootKind::own_stack: text = "a local variable"; break;
    case RootKind::other_thread: text = "another thread"; break;
    case RootKind::mapping: text = "memory from mmap"; break;
    case RootKind::epoll: text = "epoll, in the kernel"; break;
  }
  return printable(holder.is_doubtful ? "nothing but what may be the end of a buffer of " + text : text);
}

struct CallSite {
  LeakFinding sum;
  std::string call;  ///< The line that names the library's function, if one did the allocating.
  std::string_view origin;
  std::uint64_t heaviest = 0;
  std::vector<SiteId> path;  ///< Of the stack that holds most.
};

class Describer {
 public:
  Describer(const NamedStacks& named, std::string_view verb)
      : named_(named), data_(named.data()), sites_(named.sites()), verb_(verb) {}

  [[nodiscard]] std::string describe(const LeakFindings& findings) const {
    std::map<std::string, CallSite> by_place;
    std::size_t index = 0;
    for (const auto& [key, finding] : findings) {
      const std::vector<SiteId> frames = named_.frames(index);
      const std::vector<SiteId> path = users_frames(sites_, frames);
      const std::string call = path.empty() ? "" : library_call(frames, named_.addresses(index));
      ++index;
      CallSite& site =
          by_place[path.empty() ? "" : fmt::format("{}{}{}{}", place(path[0]), function(path[0]), call, key.second)];
      site.sum.all.add(finding.all);
      site.sum.lost += finding.lost;
      site.sum.behind_tags += finding.behind_tags;
      site.sum.holders.insert(finding.holders.begin(), finding.holders.end());
      site.sum.has_more_holders = site.sum.has_more_holders || finding.has_more_holders;
      if (finding.all.bytes >= site.heaviest) site = {std::move(site.sum), call, key.second, finding.all.bytes, path};
    }
    std::vector<CallSite> sites = transformed(by_place, [](auto& one) { return std::move(one.second); });
    std::ranges::stable_sort(sites, std::greater(), [](const CallSite& site) { return site.sum.all.bytes; });

    std::string text;
    for (std::size_t i = 0; i < std::min(sites.size(), most_sites); ++i) text += describe(sites[i]);
    if (sites.size() > most_sites)
      text += fmt::format("and {}; save the report's profile to see all\n",
                          plural(sites.size() - most_sites, "smaller call site"));
    return text;
  }

 private:
  [[nodiscard]] std::string library_call(const std::vector<SiteId>& frames,
                                         std::span<const std::uint64_t> addresses) const {
    const auto caller = std::ranges::find_if(frames, [&](SiteId site) { return !sites_[site].standard; });
    if (caller == frames.begin() || caller == frames.end()) return {};
    const SiteId callee = caller[-1];
    const std::string& module = sites_.module_of(callee).path;
    const auto is_c_librarys = [&](SiteId site) { return &sites_.module_of(site) == &sites_.module_of(callee); };
    std::string name = is_c_library_file(module) && std::all_of(frames.begin(), caller, is_c_librarys)
                           ? c_library_call_in(addresses)
                           : "";
    if (name.empty() && sites_[callee].frame != nullptr) name = sites_.label(callee, false);
    return printable(name.empty() ? fmt::format("allocated inside {}, for", file_name(module))
                                  : "allocated by " + name + ", for") +
           '\n';
  }

  [[nodiscard]] std::string place(SiteId id) const {
    const Frame* frame = sites_[id].frame;
    if (frame == nullptr || frame->line == 0) return printable(sites_.address_label(sites_[id].location));
    return printable(fmt::format("{}:{}", data_.text(frame->file), frame->line));
  }

  [[nodiscard]] std::string function(SiteId id) const {
    if (sites_[id].frame == nullptr) return "an unnamed function";
    const std::string name = sites_.label(id, false);
    if (!is_numbered_test_case(name)) return printable(name);
    return contains(name, "lambda") || contains(name, "operator()") ? "a lambda in the test case" : "the test case";
  }

  static std::string describe_holding(const LeakFinding& sum) {
    constexpr std::size_t most_names = 3;
    if (sum.lost == sum.all.objects)
      return sum.lost == 1 ? "  lost: nothing in use points to it\n" : "  lost: nothing in use points to them\n";
    std::set<std::string> holders;
    for (const LeakHolder& holder : sum.holders) holders.insert(describe_holder(holder));
    const bool has_more = sum.has_more_holders || holders.size() > most_names;
    if (holders.size() > most_names) holders.erase(std::next(holders.begin(), most_names), holders.end());
    const std::string held =
        holders.empty() ? ""
                        : fmt::format("held by {}{}", fmt::join(holders, "; "), has_more ? "; and perhaps others" : "");
    if (sum.lost == 0) return held.empty() ? "" : "  " + held + '\n';
    return fmt::format("  {} lost{}{}\n", format_count(static_cast<double>(sum.lost)),
                       held.empty() ? "" : ", and the rest ", held);
  }

  [[nodiscard]] std::string describe(const CallSite& site) const {
    const std::string amount = plural(site.sum.all.objects, "object") + ", " + plural(site.sum.all.bytes, "byte");
    std::string text = site.path.empty() ? fmt::format("{} {} from an unknown stack\n", verb_, amount)
                                         : fmt::format("{}{}: {} {}, in {}\n", site.call, place(site.path[0]), verb_,
                                                       amount, function(site.path[0]));
    for (std::size_t i = 1; i < std::min(site.path.size(), most_callers); ++i)
      text += fmt::format("{}:   called from {}\n", place(site.path[i]), function(site.path[i]));
    if (!site.origin.empty()) text += fmt::format("  allocated {}\n", printable(site.origin));
    text += describe_holding(site.sum);
    if (site.sum.behind_tags == 0) return text;
    return text + fmt::format(
                      "  but a word with top bits set leads deep into {}. If that is a tagged pointer, the object and "
                      "all that it points to are held: allocate it under jeheap::IgnoreLeaks\n",
                      site.sum.all.objects == 1 ? "it" : fmt::format("{} of them", site.sum.behind_tags));
  }

  const NamedStacks& named_;
  const ProfileData& data_;
  const Sites& sites_;
  std::string_view verb_;
};

/// Empty if there is none that would not also hide the leaks of every other test.
std::string pattern_for(const NamedStacks& named, std::size_t index) {
  const Sites& sites = named.sites();
  // A pattern matches any frame, so one for `main` or for an allocator would match nearly all.
  std::vector<SiteId> frames = users_frames(sites, named.frames(index));
  std::erase_if(frames, [&](SiteId site) {
    const std::string name = sites.label(site, false);
    return sites[site].standard || name == "main" || runs_user_code(name) || is_wrapper_function(name) ||
           contains(name, "operator new");
  });
  // Code without lines in a shared library is seldom the user's. A pattern for it would hide all misuse of that
  // library.
  auto chosen = std::ranges::find_if(frames, [&](SiteId site) {
    return sites[site].frame != nullptr && (sites.module_of(site).main || sites[site].frame->line != 0);
  });
  if (chosen == frames.end()) {
    const auto is_programs = [&](SiteId site) {
      return sites.module_of(site).main || sites.module_of(site).path.empty();
    };
    if (frames.empty() || std::ranges::any_of(frames, is_programs)) return {};
    // It is a library's own thread or initialiser.
    chosen = std::ranges::find_if(frames, [&](SiteId site) { return sites[site].frame != nullptr; });
    const std::string_view library = file_name(sites.module_of(frames.back()).path);
    if (chosen == frames.end()) return '/' + std::string(library.substr(0, library.find(".so"))) + ".so";
  }
  const std::string name = sites.label(*chosen, false);
  const std::string_view file = file_name(named.data().text(sites[*chosen].frame->file));
  return is_numbered_test_case(name) && !file.empty() ? '/' + std::string(file) + '$' : '^' + name + '$';
}

}  // namespace

std::string describe_findings(const LeakFindings& findings, const NamedStacks& named, std::string_view verb) {
  return Describer(named, verb).describe(findings);
}

std::set<std::string> patterns_for(const NamedStacks& named) {
  std::set<std::string> patterns;
  for (std::size_t i = 0; i < named.data().samples.size(); ++i) patterns.insert(pattern_for(named, i));
  return patterns;
}

}  // namespace jeheap::detail
