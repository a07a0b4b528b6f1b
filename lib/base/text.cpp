#include "base/text.hpp"

#include <fmt/ranges.h>

#include <array>
#include <bit>
#include <cmath>

#include "base/transformed.hpp"

namespace jeheap::detail {
namespace {

// The size of the character at the front, or 0 if it is invalid, a control or a change of text direction.
std::size_t printable_size(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return 0;
  std::uint32_t code = lead & (0x7fU >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((static_cast<unsigned char>(next) & 0xc0U) != 0x80) return 0;
    code = code << 6U | (static_cast<unsigned char>(next) & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 5> smallest = {0, 0, 0xa0, 0x800, 0x10000};
  const bool invalid = code < smallest[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ||
                       code == 0xfffe || code == 0xffff;
  const bool steers = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return invalid || steers ? 0 : size;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    auto run = static_cast<std::size_t>(std::ranges::find_if(text, [](char byte) { return byte < ' ' || byte > '~'; }) -
                                        text.begin());
    for (std::size_t size = 1; run < text.size() && size != 0; run += size) size = printable_size(text.substr(run));
    result += text.substr(0, run);
    if (run < text.size()) result += "\\x" + to_hex(text.substr(run++, 1));
    text.remove_prefix(run);
  }
  return result;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(from)) != std::string_view::npos; text.remove_prefix(at + from.size()))
    (result += text.substr(0, at)) += to;
  result += text;
  return result;
}

std::string to_hex(std::string_view bytes) {
  return fmt::format("{:02x}", fmt::join(transformed(bytes, [](unsigned char byte) { return unsigned{byte}; }), ""));
}

std::string format_bytes(double bytes) {
  if (std::abs(bytes) < 1023.5) return fmt::format("{} B", std::lround(bytes));
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  bytes /= 1024;
  for (; std::abs(bytes) >= 1023.95 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.1f} {}", bytes, units[unit]);
}

std::string format_count(double count) {
  const double size = std::abs(count);
  if (size < 10 && std::abs(size - std::round(size)) >= 0.05) return fmt::format("{:.1f}", count);
  std::string digits = fmt::format("{:.0f}", size);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return count <= -0.5 ? "-" + digits : digits;
}

std::string plural(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(static_cast<double>(count)), noun,
                     count == 1            ? ""
                     : noun.ends_with('s') ? "es"
                                           : "s");
}

}  // namespace jeheap::detail
