#include "units.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <string>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace jeheap::tool {
namespace {

// Removes a finite, non-negative number from the front, or returns a negative one.
double take_number(std::string_view& text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text = detail::trim(text.substr(static_cast<std::size_t>(end - text.data())));
  return error == std::errc{} && std::isfinite(number) ? number : -1;
}

}  // namespace

double parse_size(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  std::string_view unit = lower;
  double size = take_number(unit);
  if (const std::size_t power = std::string_view("kmgt").find(unit.empty() ? 'b' : unit[0]);
      power != std::string_view::npos) {
    size = std::ldexp(size, 10 * static_cast<int>(power + 1));
    unit.remove_prefix(1);
    detail::consume(unit, "i");
  }
  if (size < 0 || !(unit.empty() || unit == "b")) {
    detail::fail(ErrorCode::invalid_argument, "\"{}\" is not a size. Write it as 1500, 512K, 1.5M or 2G.", text);
  }
  return size;
}

std::size_t parse_count(std::string_view text) {
  const auto count = detail::to_number(text);
  if (!count) detail::fail(ErrorCode::invalid_argument, "\"{}\" is not a whole number of 0 or more.", text);
  return *count;
}

double parse_divisor(std::string_view text) {
  std::string_view rest = text;
  const double divisor = take_number(rest);
  if (divisor <= 0 || !rest.empty())
    detail::fail(ErrorCode::invalid_argument, "\"{}\" is not a number above zero.", text);
  return divisor;
}

}  // namespace jeheap::tool
