#include "testing/patterns.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "testing/pattern_text.hpp"

namespace jeheap::inline v1 {

using namespace detail;

bool Suppressions::State::suppress(const ProfileData& data, const Sites& sites, std::span<const SiteId> frames) {
  const std::lock_guard lock(mutex);
  bool any = false;
  for (Pattern& pattern : patterns) {
    const bool match = std::ranges::any_of(frames, [&](SiteId id) {
      const Site& site = sites[id];
      if (matches(pattern.text, data.modules[data.locations[site.location].module].path)) return true;
      return site.frame != nullptr &&
             (matches(pattern.text, sites.label(id, false)) || matches(pattern.text, sites.label(id, true)) ||
              matches(pattern.text, data.text(site.frame->file)));
    });
    pattern.used = pattern.used || match;
    any = any || match;
  }
  return any;
}

bool Suppressions::State::empty() {
  const std::lock_guard lock(mutex);
  return patterns.empty();
}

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
