#include "testing/pattern_text.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"

namespace jeheap::detail {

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

std::vector<std::string_view> read_suppressions(std::string_view rest, std::string_view name) {
  consume(rest, "\xef\xbb\xbf");
  // With these, the whole file could pass for its first line, a comment.
  using namespace std::string_view_literals;
  for (const std::string_view other : {"\0"sv, "\v"sv, "\f"sv, "\xc2\x85"sv, "\xe2\x80\xa8"sv, "\xe2\x80\xa9"sv}) {
    if (contains(rest, other))
      fail(ErrorCode::malformed, "{}: it is UTF-16, or has unusual line ends. Save it as UTF-8, with LF or CR LF.",
           name);
  }
  std::vector<std::string_view> patterns;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(line.size());
    consume(rest, "\r"), consume(rest, "\n");
    line = trim(line);
    if (line.empty() || line.starts_with('#')) continue;
    if (!consume(line, "leak:") || trim(line).empty()) {
      fail(ErrorCode::malformed, "{}: line {}: not a suppression. Write it as leak:PATTERN.", name, number);
    }
    patterns.push_back(trim(line));
  }
  return patterns;
}

}  // namespace jeheap::detail
