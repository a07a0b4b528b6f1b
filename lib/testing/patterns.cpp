#include "testing/patterns.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "testing/library_calls.hpp"
#include "testing/named_stacks.hpp"
#include "testing/pattern_text.hpp"

namespace jeheap::detail {

struct SuppressionsAccess {
  static Suppressions::State& state_of(const Suppressions& suppressions) { return *suppressions.state_; }
};

void drop_suppressed(std::set<StackRef>& stacks, const Suppressions& suppressions) {
  auto& state = SuppressionsAccess::state_of(suppressions);
  const std::lock_guard lock(state.mutex);
  if (state.patterns.empty()) return;
  const NamedStacks named(stacks, Naming::lines);
  const ProfileData& data = named.data();
  const Sites& sites = named.sites();
  std::size_t index = 0;
  for (auto stack = stacks.begin(); stack != stacks.end(); ++index) {
    const std::vector<SiteId> frames = named.frames(index);
    const std::string call = c_library_call_in(named.addresses(index));
    bool any = false;
    for (auto& pattern : state.patterns) {
      const bool match = matches(pattern.text, call) || std::ranges::any_of(frames, [&](SiteId id) {
                           const Site& site = sites[id];
                           if (matches(pattern.text, data.modules[data.locations[site.location].module].path))
                             return true;
                           return site.frame != nullptr && (matches(pattern.text, sites.label(id, false)) ||
                                                            matches(pattern.text, sites.label(id, true)) ||
                                                            matches(pattern.text, data.text(site.frame->file)));
                         });
      pattern.used = pattern.used || match;
      any = any || match;
    }
    stack = any ? stacks.erase(stack) : std::next(stack);
  }
}

}  // namespace jeheap::detail

namespace jeheap::inline v1 {

using namespace detail;

Suppressions::Suppressions() {
  const IgnoreLeaks ignore;
  state_ = std::make_shared<State>();
}

Suppressions& Suppressions::add(std::string_view pattern) {
  const IgnoreLeaks ignore;
  if (pattern.empty())
    fail(ErrorCode::invalid_argument,
         "an empty suppression would hide every leak. Name a function, a file or a module.");
  const std::lock_guard lock(state_->mutex);
  state_->patterns.push_back({std::string(pattern)});
  return *this;
}

Suppressions& Suppressions::add_file(const std::filesystem::path& path) {
  const IgnoreLeaks ignore;
  const auto text = read_if_present(path);
  if (!text) fail(ErrorCode::io, "{}: cannot read the suppressions. Check the path.", path.string());
  for (const std::string_view pattern : read_suppressions(*text, path.native())) add(pattern);
  return *this;
}

std::vector<std::string> Suppressions::unused() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<std::string> unused;
  for (const State::Pattern& pattern : state_->patterns) {
    if (!pattern.used) unused.push_back(pattern.text);
  }
  return unused;
}

}  // namespace jeheap::inline v1
