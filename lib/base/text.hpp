#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>

namespace jeheap::detail {

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\f' || c == '\v'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_alnum(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

using Names = std::initializer_list<std::string_view>;

inline bool is_one_of(std::string_view text, Names names) { return std::ranges::find(names, text) != names.end(); }

inline bool starts_with_one_of(std::string_view text, Names names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return text.starts_with(name); });
}

inline bool ends_with_one_of(std::string_view text, Names names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return text.ends_with(name); });
}

constexpr std::string_view trim_left(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  return text;
}

constexpr std::string_view trim_right(std::string_view text) {
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

constexpr std::string_view trim(std::string_view text) { return trim_left(trim_right(text)); }

/// Removes `prefix` if it is there.
constexpr bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Removes and returns the text before `separator`, which is removed too.
constexpr std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(head.size() < text.size() ? head.size() + 1 : head.size());
  return head;
}

/// The parts of a text, for a `for` loop. A separator at the very end starts no further part.
struct Split {
  std::string_view rest;
  char separator;

  [[nodiscard]] constexpr Split begin() const { return *this; }
  static constexpr std::default_sentinel_t end() { return {}; }
  constexpr bool operator==(std::default_sentinel_t /*end*/) const { return rest.empty(); }
  constexpr std::string_view operator*() const { return rest.substr(0, rest.find(separator)); }
  constexpr void operator++() { take_until(rest, separator); }
};

/// Removes and returns the next run of non-blanks.
constexpr std::string_view take_word(std::string_view& text) {
  text = trim_left(text);
  std::size_t size = 0;
  while (size < text.size() && !is_blank(text[size])) ++size;
  const std::string_view word = text.substr(0, size);
  text.remove_prefix(size);
  return word;
}

constexpr std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// What reports call a program with this path, which may be unknown.
inline std::string program_name(std::string_view path) {
  return std::string(path.empty() ? "(unknown program)" : file_name(path));
}

/// The whole of `text` as a number. In base 16 it may start with `0x`.
inline std::optional<std::uint64_t> to_number(std::string_view text, int base = 10) {
  if (base == 16 && !consume(text, "0x")) consume(text, "0X");
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

/// The first value with that key in a text of pairs. For `a=1&b=2`, the separators are `&` and `=`.
constexpr std::optional<std::string_view> find_value(std::string_view text, std::string_view key, char between_pairs,
                                                     char after_key) {
  for (std::string_view pair : Split(text, between_pairs)) {
    if (take_until(pair, after_key) == key) return pair;
  }
  return std::nullopt;
}

/// `text` with each `from`, which must not be empty, replaced by `to`.
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// `text` with control characters and invalid UTF-8 written as `\xNN`, so that it cannot steer a terminal.
std::string printable(std::string_view text);

std::string to_hex(std::string_view bytes);

/// Such as `12.3 MiB`.
std::string format_bytes(double bytes);
/// Such as `1,234,567`; a mean below ten keeps a decimal.
std::string format_count(double count);
/// Such as `1 dump` or `3 dumps`.
std::string plural(std::size_t count, std::string_view noun);

}  // namespace jeheap::detail
