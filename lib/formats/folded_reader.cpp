#include "formats/folded_reader.hpp"

#include <cmath>

#include "formats/limits.hpp"
#include "formats/lines.hpp"
#include "formats/text_repair.hpp"
#include "model/frames/short_name.hpp"
#include "model/frames/sites.hpp"
#include "model/profile_builder.hpp"

namespace jeheap::detail {
namespace {

/// Removes the last word, if it is a number and something comes before it.
std::optional<double> take_last_number(std::string_view& line) {
  const std::size_t blank = line.find_last_of(" \t");
  if (blank == std::string_view::npos) return std::nullopt;
  double number = 0;
  const auto [end, error] = std::from_chars(&line[blank] + 1, line.end(), number);
  if (error != std::errc{} || end != line.end() || !std::isfinite(number)) return std::nullopt;
  line = trim_right(line.substr(0, blank));
  return number;
}

bool next_folded_line(Lines& lines) {
  while (lines.next() && lines.line().starts_with('#')) continue;
  return !lines.line().empty();
}

// Many files have a name and a number on each line, so one of the first lines must have a stack.
bool starts_like_folded(std::string_view text, std::string_view name) {
  constexpr int most_lines = 1000;
  Lines lines(text, name);
  int count = 0;
  for (; count < most_lines && next_folded_line(lines); ++count) {
    std::string_view line = lines.line();
    if (!take_last_number(line) || contains(line, {"\0", 1}) || line.starts_with("\xef\xbb\xbf") ||
        contains(line, "\r"))
      return false;
    if (contains(line, ";")) return true;
  }
  return count != 0 && (contains(file_name(name), ".folded") || contains(file_name(name), ".collapsed"));
}

// difffolded.pl writes a number for each side. One line alone could have a name that ends in a number.
bool has_two_sides(Lines lines) {
  while (next_folded_line(lines)) {
    std::string_view line = lines.line();
    if (!take_last_number(line) || !take_last_number(line)) return false;
  }
  return true;
}

ProfileData read_folded_lines(std::string_view text, const Metadata& origin) {
  ProfileBuilder builder;
  ProfileData& data = builder.data;
  describe_named_stacks(data, origin, 0);
  Lines lines(text, origin.source);
  const bool is_diff = has_two_sides(lines);
  tsl::robin_map<std::string_view, LocationId> locations;
  std::vector<LocationId> stack;
  while (next_folded_line(lines)) {
    std::string_view line = lines.line();
    const std::optional<double> last = take_last_number(line);
    if (!last) {
      lines.fail_here(ErrorCode::malformed, "cannot read \"{}\". Each folded stack must end with a blank and a number.",
                      lines.excerpt());
    }
    const double earlier = is_diff ? take_last_number(line).value_or(0) : 0;
    for (stack.clear(); !line.empty();) {
      const std::string_view name = trim(take_until(line, ';'));
      if (name.empty() || name == unknown_stack) continue;
      const auto [known, is_new] = locations.try_emplace(name);
      if (is_new)
        known.value() = builder.named_location(has_native_form(name, "") ? short_name(name) : std::string(name), name);
      stack.push_back(known->second);
    }
    std::ranges::reverse(stack);
    const SampleId sample = builder.sample(builder.stack(stack), {});
    for (const double bytes : {*last, -earlier}) {
      if (bytes != 0)
        add_measure(bytes > 0 ? data.now : data.base, Metric::inuse_space, sample,
                    with_error(0, std::abs(bytes), 0).bytes);
      if (bytes < 0 || is_diff) data.base.families = {{~data.layout, 1}};
    }
  }
  complete_columns(data);
  data.warnings.add("folded_stacks", {{"file", origin.source}});
  return std::move(data);
}

}  // namespace

std::optional<ProfileData> read_folded(std::string_view text, const Metadata& origin, const LoadOptions& options) {
  std::string repaired;
  for (const TextRepair repair : encoding_repairs()) {
    if (starts_like_folded(text, origin.source)) break;
    if (std::optional<std::string> next = repair(text)) text = repaired = std::move(*next);
  }
  if (!starts_like_folded(text, origin.source)) return std::nullopt;
  check_line_lengths(text, origin.source, options);
  return read_folded_lines(text, origin);
}

}  // namespace jeheap::detail
