#include "formats/text_repair.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "formats/dump_notes.hpp"
#include "formats/lines.hpp"

namespace jeheap::detail {
namespace {

using namespace std::string_view_literals;
using Repair = std::optional<std::string>;
constexpr auto npos = std::string_view::npos;
constexpr std::size_t longest_prefix = 4096;  // of a log's lines; each line is compared with it

// PowerShell's `>` writes UTF-16, in which a dump's first character has a zero byte. A byte order mark stays.
Repair from_utf16(std::string_view text) {
  if (!contains(text.substr(0, 4), "\0"sv)) return std::nullopt;
  iconv_t converter = iconv_open("UTF-8", text[0] == 0 || text.starts_with("\xfe\xff") ? "UTF-16BE" : "UTF-16LE");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  const std::unique_ptr<void, int (*)(iconv_t)> cleanup(converter, iconv_close);
  std::string result(text.size() / 2 * 3, '\0');
  char* input = const_cast<char*>(text.data());
  char* output = result.data();
  std::size_t input_left = text.size();
  std::size_t output_left = result.size();
  iconv(converter, &input, &input_left, &output, &output_left);  // what it cannot convert then reads as a cut
  result.resize(result.size() - output_left);
  return result;
}

std::size_t escape_size(std::string_view text) {
  if (text.size() < 2) return text.size();
  if (text[1] == ']') {  // a window title
    const std::size_t end = text.find_first_of("\a\x1b\n", 2);
    return end == npos ? text.size() : end + (text[end] == '\a' ? 1 : 0);
  }
  const char last_inner = text[1] == '[' ? '?' : '/';
  std::size_t size = text[1] == '[' ? 2 : 1;
  while (size < text.size() && text[size] >= ' ' && text[size] <= last_inner) ++size;
  return size < text.size() && text[size] != '\n' ? size + 1 : size;
}

Repair replaced(std::string_view text, std::string_view from, std::string_view to) {
  return contains(text, from) ? Repair(replace_all(text, from, to)) : std::nullopt;
}

Repair without_colors(std::string_view text) {
  if (!contains(text, "\x1b")) return std::nullopt;
  std::string result;
  for (std::size_t at = 0; (at = text.find('\x1b')) != npos; text.remove_prefix(at + escape_size(text.substr(at))))
    result += text.substr(0, at);
  return result += text;
}

Repair without_byte_order_marks(std::string_view text) { return replaced(text, "\xef\xbb\xbf", ""); }
Repair without_dos_end_mark(std::string_view text) { return replaced(text, "\x1a", ""); }
Repair without_no_break_spaces(std::string_view text) { return replaced(text, "\xc2\xa0", " "); }

Repair from_old_mac_line_ends(std::string_view text) {
  return contains(text.substr(0, text.size() - 1), "\n") ? std::nullopt : replaced(text, "\r", "\n");
}

bool is_plain(char c) { return is_alnum(c) || is_blank(c); }

// Removes a prefix with the same punctuation as `sample`. Words, numbers and padding may differ, as times do.
std::string_view without_prefix_like(std::string_view sample, std::string_view line) {
  std::string_view rest = line;
  const auto skip = [](std::string_view& text, bool (*kind)(char)) {
    const std::size_t size = text.size();
    while (!text.empty() && kind(text.front())) text.remove_prefix(1);
    return text.size() < size;
  };
  for (sample = trim(sample); !sample.empty(); skip(sample, is_blank)) {
    skip(rest, is_blank);
    if (is_plain(sample[0])) {
      skip(sample, is_alnum);
      if (!skip(rest, is_alnum)) return line;
    } else if (consume(rest, sample.substr(0, 1))) {
      sample.remove_prefix(1);
    } else {
      return line;
    }
  }
  return rest;
}

bool is_dump_line(std::string_view line) {
  if (line.starts_with("t*:") || line.starts_with("binary=") || line.starts_with("0x")) return true;
  return to_number(take_until(line, ':')) && to_number(take_word(line)) && take_word(line).starts_with("[");
}

// A log puts a time or a tag before every line, or only before the first of a message.
Repair without_line_prefixes(std::string_view text) {
  const std::size_t start = find_dump_start(text);
  if (start == npos) return std::nullopt;
  const std::size_t line_start = text.rfind('\n', start) + 1;
  const std::string_view prefix = text.substr(line_start, start - line_start);
  if (trim(prefix).empty() || prefix.size() > longest_prefix) return std::nullopt;

  std::string result(text.substr(0, line_start));
  std::string_view rest = text.substr(start);
  result += take_until(rest, '\n');
  Lines second(rest, {});
  second.next();
  const bool every_line = !is_dump_line(second.line());
  for (const std::string_view line : Split(rest, '\n')) {
    result += '\n';
    result += every_line ? without_prefix_like(prefix, line) : line;
  }
  return result;
}

// A log or an error message may hold the whole dump as one quoted string, and syslog writes a newline as #012.
Repair unescaped(std::string_view text) {
  const std::size_t start = find_dump_start(text);
  if (start == npos) return std::nullopt;
  const std::string_view first_line = text.substr(start, text.find('\n', start) - start);
  if (!contains(first_line, "\\n") && !contains(first_line, "#012")) return std::nullopt;
  const std::string_view before = text.substr(0, start).substr(text.rfind('\n', start) + 1);
  const bool quoted = std::ranges::count(before, '"') % 2 == 1;
  const auto opening_quotes = std::ranges::count(before, '"');

  std::string result;
  for (std::string_view line : Split(text.substr(start - before.size()), '\n')) {
    if (quoted) {  // the message starts after as many quotes as on the first line
      for (auto quotes = opening_quotes; quotes > 0 && !line.empty(); --quotes) take_until(line, '"');
    }
    while (!line.empty() && !(quoted && line[0] == '"')) {
      if (consume(line, "\\n") || consume(line, "#012")) {
        result += '\n';
      } else if (consume(line, "\\t") || consume(line, "\\r")) {
        result += ' ';
      } else {
        if (quoted && line[0] == '\\' && line.size() > 1) line.remove_prefix(1);
        result += line[0];
        line.remove_prefix(1);
      }
    }
    if (!result.ends_with('\n')) result += '\n';
  }
  return result;
}

bool starts_a_line(std::string_view line) {
  line = trim(line);
  if (line.empty() || line[0] == '@' || line.starts_with("MAPPED_") || line.starts_with("---") || is_dump_line(line)) {
    return !line.starts_with("0x");
  }
  std::string_view word = take_word(line);
  if (is_note_key(word)) return true;
  if (word.starts_with('t') && word.ends_with(':') && to_number(word.substr(1, word.size() - 2))) return true;
  const std::string_view low = take_until(word, '-');
  return low.size() >= 8 && to_number(low, 16) && to_number(word.substr(0, 8), 16);
}

// A terminal breaks lines at its width. Such a line is as long as the longest, and what follows it starts no record.
Repair unwrapped(std::string_view text) {
  constexpr std::size_t widest_terminal = 400;
  const std::size_t start = find_dump_start(text);
  if (start == npos || text.substr(start).starts_with("--- symbol")) return std::nullopt;
  std::vector<std::string_view> lines;
  std::size_t width = 0;
  for (std::string_view line : Split(text.substr(start), '\n')) {
    while (line.ends_with('\r')) line.remove_suffix(1);
    if (line.size() > widest_terminal) return std::nullopt;
    if (lines.empty())
      line = text.substr(text.rfind('\n', start) + 1, start + line.size() - text.rfind('\n', start) - 1);
    width = std::max(width, line.size());
    lines.push_back(line);
  }
  // One blank may have been trimmed from the end of a full line.
  const auto continues = [&](std::size_t i) { return lines[i - 1].size() + 1 >= width && !starts_a_line(lines[i]); };
  std::size_t breaks = 0;
  for (std::size_t i = 1; i < lines.size(); ++i) {
    if (lines[i - 1].size() == width && continues(i) && !trim(lines[i]).starts_with("0x")) ++breaks;
  }
  // After the longest line of a dump that was not wrapped, a shell's prompt looks the same, but only once.
  const bool only_at_end = breaks == 1 && continues(lines.size() - 1);
  if (breaks == 0 || only_at_end) return std::nullopt;

  std::string result(text.substr(0, text.rfind('\n', start) + 1));
  result += lines[0];
  std::size_t joined = 0;
  for (std::size_t i = 1; i < lines.size(); ++i) {
    if (continues(i)) {
      result.append(width - lines[i - 1].size(), ' ');
      ++joined;
    } else {
      result.append(std::exchange(joined, 0) + 1, '\n');
    }
    result += lines[i];
  }
  return result;
}

}  // namespace

std::size_t find_dump_start(std::string_view text) {
  for (std::size_t offset = 0; offset < text.size();) {
    const std::string_view line = text.substr(offset, text.find('\n', offset) - offset);
    std::size_t found = npos;
    for (const std::string_view mark : {"--- symbol"sv, "heap profile:"sv, "heap_v2/"sv}) {
      const std::size_t at = line.find(mark);
      if (at == npos) continue;
      // A log message may mention a heap profile without being one.
      std::string_view after = trim(line.substr(at + mark.size()));
      const bool is_header = mark[0] == '-'   ? after.empty() || after.starts_with("\\n")
                             : mark[4] == ' ' ? to_number(take_until(after, ':')).has_value()
                                              : !after.empty() && is_digit(after[0]);
      if (is_header) found = std::min(found, at);
    }
    if (found != npos) return offset + found;
    offset += line.size() + 1;
  }
  return npos;
}

std::span<const TextRepair> text_repairs() {
  static constexpr std::array repairs = {from_utf16,
                                         without_byte_order_marks,
                                         without_colors,
                                         without_dos_end_mark,
                                         from_old_mac_line_ends,
                                         without_no_break_spaces,
                                         unescaped,
                                         without_line_prefixes,
                                         unwrapped};
  return repairs;
}

std::span<const TextRepair> encoding_repairs() {
  static constexpr std::array repairs = {from_utf16, without_byte_order_marks, from_old_mac_line_ends};
  return repairs;
}

}  // namespace jeheap::detail
