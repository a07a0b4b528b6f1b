#include "units.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <csignal>
#include <cstring>
#include <map>
#include <string>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "launch/signal_names.hpp"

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

std::size_t parse_bytes(std::string_view text) { return static_cast<std::size_t>(std::min(parse_size(text), 0x1p62)); }

std::size_t parse_count(std::string_view text) {
  const auto count = detail::to_number(text);
  if (!count) detail::fail(ErrorCode::invalid_argument, "\"{}\" is not a whole number of 0 or more.", text);
  return *count;
}

std::uint64_t parse_milliseconds(std::string_view text) {
  const std::map<std::string_view, double> units = {{"ms", 1},  {"", 1e3},    {"s", 1e3},
                                                    {"m", 6e4}, {"min", 6e4}, {"h", 36e5}};
  std::string_view unit = text;
  const double number = take_number(unit);
  if (number < 0 || !units.contains(unit))
    detail::fail(ErrorCode::invalid_argument, "\"{}\" is not a time. Write it as 250ms, 10s, 5m or 1h.", text);
  return static_cast<std::uint64_t>(std::min(std::ceil(number * units.at(unit)), 1e12));
}

int parse_signal(std::string_view text) {
  std::string_view name = text;
  detail::consume(name, "SIG");
  if (name == "none" || name == "0") return 0;
  for (const auto& [number, known] : detail::dump_signals()) {
    if (name == known || name == std::to_string(number)) return number;
  }
  detail::fail(ErrorCode::invalid_argument,
               "\"{}\" is not a signal that can ask for a dump. Use USR1, USR2, HUP, RTMIN or none.", text);
}

std::pair<std::string, std::string> parse_pair(std::string_view text, std::string_view form) {
  if (!detail::contains(text, "=")) detail::fail(ErrorCode::invalid_argument, "write it as {}.", form);
  const std::string_view first = detail::take_until(text, '=');
  return {std::string(first), std::string(text)};
}

double parse_divisor(std::string_view text) {
  std::string_view rest = text;
  const double divisor = take_number(rest);
  if (divisor <= 0 || !rest.empty())
    detail::fail(ErrorCode::invalid_argument, "\"{}\" is not a number above zero.", text);
  return divisor;
}

}  // namespace jeheap::tool
