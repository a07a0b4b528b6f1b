#include "report/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/option_names.hpp"
#include "base/tables.hpp"
#include "base/text.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t gap = 2;
constexpr std::size_t narrowest_name = 24;

std::string styled(std::string_view text, Style style, const TextOptions& options) {
  // Red and blue stay apart for colour-blind readers, as red and green do not.
  constexpr std::array codes = {"", "1", "2", "1;31", "1;34", "33"};
  if (!options.color || style == Style::plain || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", codes[index_of(style)], text);
}

std::size_t next_character(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && (static_cast<unsigned char>(text[at]) & 0xc0U) == 0x80;) ++at;
  return at;
}

// The longest start of the text that fits.
std::string_view head(std::string_view text, std::size_t width) {
  std::size_t at = 0;
  for (std::size_t used = 0; at < text.size();) {
    const std::size_t next = next_character(text, at);
    used += display_width(text.substr(at, next - at));
    if (used > width) break;
    at = next;
  }
  return text.substr(0, at);
}

std::string cut_end(std::string_view text, std::size_t width) {
  return display_width(text) <= width ? std::string(text) : std::string(head(text, width - 1)) + "…";
}

// A name's end says most, and its start says where it lives.
std::string cut_middle(std::string_view text, std::size_t width) {
  const std::size_t size = display_width(text);
  if (size <= width) return std::string(text);
  const std::size_t front = (width - 1) / 3;
  std::string_view tail = text.substr(head(text, size - (width - 1 - front)).size());
  if (display_width(tail) > width - 1 - front) tail.remove_prefix(next_character(tail, 0));
  return fmt::format("{}…{}", head(text, front), tail);
}

}  // namespace

std::size_t display_width(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; })) return text.size();
  // fmt knows which characters are wide, and tells only by padding.
  const std::size_t field = 2 * text.size();
  return field - (fmt::formatted_size("{:{}}", text, field) - text.size());
}

std::string shortened(std::string_view name, std::size_t width) { return cut_middle(printable(name), width); }

void TextTable::add_row(std::vector<Cell> cells, std::string_view note, std::vector<std::string> details) {
  for (Cell& cell : cells) cell.text = printable(cell.text);
  for (std::string& detail : details) detail = printable(detail);
  rows_.push_back({std::move(cells), printable(note), std::move(details)});
}

// For every column but the name, with its gap; 0 if it is dropped.
std::vector<std::size_t> TextTable::column_widths() const {
  std::vector<std::size_t> widths;
  for (std::size_t i = 0; i + 1 < columns_.size(); ++i) {
    std::size_t width = display_width(columns_[i].heading);
    for (const Row& row : rows_) width = std::max(width, display_width(row.cells[i].text));
    const auto is_empty = [&](const Row& row) { return row.cells[i].text.empty(); };
    widths.push_back(columns_[i].is_optional && std::ranges::all_of(rows_, is_empty) ? 0 : width + gap);
  }
  for (int order = 1; options_.width != 0 && order <= std::ssize(columns_); ++order) {
    if (std::reduce(widths.begin(), widths.end()) + narrowest_name <= options_.width) break;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      if (columns_[i].drop_order == order) widths[i] = 0;
    }
  }
  return widths;
}

std::string TextTable::render(const Row& row, const std::vector<std::size_t>& widths) const {
  std::string text;
  for (std::size_t i = 0; i < widths.size(); ++i) {
    if (widths[i] == 0) continue;
    const std::string padding(widths[i] - gap - display_width(row.cells[i].text), ' ');
    const std::string cell = styled(row.cells[i].text, row.cells[i].style, options_);
    text += (columns_[i].left_aligned ? cell + padding : padding + cell) + std::string(gap, ' ');
  }
  const std::size_t used = std::reduce(widths.begin(), widths.end());
  const std::size_t room = options_.width == 0 ? std::string::npos : std::max(options_.width, used + 8) - used;
  const Cell& name = row.cells.back();
  text += styled(cut_middle(name.text, room), name.style, options_);
  if (!row.note.empty() && display_width(name.text) + gap + display_width(row.note) <= room) {
    text += std::string(gap, ' ') + styled(row.note, Style::dim, options_);
  }
  text += '\n';
  const auto fits = [&](const std::string& detail) { return display_width(detail) + gap <= room; };
  const std::size_t indent = options_.width == 0 || std::ranges::all_of(row.details, fits) ? used + gap : 2 * gap;
  const std::size_t detail_room = options_.width == 0 ? room : std::max(options_.width, indent + 8) - indent;
  for (const std::string& detail : row.details)
    text += std::string(indent, ' ') + styled(cut_end(detail, detail_room), Style::dim, options_) + '\n';
  return text;
}

std::string TextTable::render() const {
  if (rows_.empty()) return {};
  const std::vector<std::size_t> widths = column_widths();
  Row headings;
  for (const Column& column : columns_) headings.cells.push_back({column.heading, Style::dim});
  std::string text = '\n' + render(headings, widths);
  for (const Row& row : rows_) text += render(row, widths);
  return text;
}

std::string paragraph(std::string_view text, const TextOptions& options, Style style) {
  const std::string safe = printable(text);
  std::string result;
  for (std::string_view rest = safe; !rest.empty();) {
    std::string_view line = options.width == 0 ? rest : head(rest, std::max<std::size_t>(options.width, 2));
    if (line.size() < rest.size() && line.rfind(' ') != std::string_view::npos && line.rfind(' ') > 0)
      line = line.substr(0, line.rfind(' '));
    result += styled(line, style, options) + '\n';
    rest = trim_left(rest.substr(line.size()));
  }
  return result;
}

std::string omitted_rows(std::size_t count, const TextOptions& options) {
  return count == 0
             ? ""
             : paragraph(fmt::format("… and {}; {} 0 shows all.", plural(count, "more row"), option("Query::limit")),
                         options, Style::dim);
}

}  // namespace jeheap::detail
