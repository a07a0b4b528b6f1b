#include "testing/patterns.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace jeheap::inline v1 {

using namespace detail;

namespace {

bool matches(std::string_view pattern, std::string_view text) {
  if (text.empty()) return false;
  bool anchored = consume(pattern, "^");
  const bool to_end = pattern.ends_with('$');
  if (to_end) pattern.remove_suffix(1);
  for (bool last = false; !last; anchored = false) {
    last = !contains(pattern, "*");
    const std::string_view piece = take_until(pattern, '*');
    if (last && to_end) return anchored ? text == piece : text.ends_with(piece);
    const std::size_t at = text.find(piece);
    if (at == std::string_view::npos || (anchored && at != 0)) return false;
    text.remove_prefix(at + piece.size());
  }
  return true;
}

}  // namespace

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
  std::string_view rest = *text;
  consume(rest, "\xef\xbb\xbf");
  std::vector<std::string_view> patterns;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    std::string_view line = trim(take_until(rest, '\n'));
    if (line.empty() || line.starts_with('#')) continue;
    if (!consume(line, "leak:") || trim(line).empty()) {
      fail(ErrorCode::malformed, "{}: line {}: not a suppression. Write it as leak:PATTERN.", path.string(), number);
    }
    patterns.push_back(trim(line));
  }
  for (const std::string_view pattern : patterns) add(pattern);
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
