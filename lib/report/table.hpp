#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <jeheap/report.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace jeheap::detail {

enum class Style : std::uint8_t { plain, bold, dim, rise, fall, caution };

/// For `Verdict` and `TrendVerdict`, which both run from a rise and a fall to a doubt and nothing.
template <typename AnyVerdict>
Style style_of(AnyVerdict verdict) {
  constexpr std::array styles = {Style::rise, Style::fall, Style::caution, Style::dim};
  return styles.at(static_cast<std::size_t>(verdict));
}

/// How many columns of a terminal the text takes.
std::size_t display_width(std::string_view text);

/// Printable, and with its middle cut out if it is wider than `width`.
std::string shortened(std::string_view name, std::size_t width);

/// Lines of a report. The last column holds a name, and gives way when the terminal is narrow.
class TextTable {
 public:
  struct Cell {
    std::string text;
    Style style = Style::plain;
  };
  struct Column {
    std::string heading;
    bool left_aligned = false;
    /// Columns are dropped from a narrow terminal in rising order of this, except those with 0.
    int drop_order = 0;
    bool is_optional = false;  ///< It is left out if all of its cells are empty.
  };

  TextTable(std::vector<Column> columns, const TextOptions& options)
      : columns_(std::move(columns)), options_(options) {}

  /// `note` follows the name if there is room. Each of `details` goes on a line below.
  void add_row(std::vector<Cell> cells, std::string_view note = {}, std::vector<std::string> details = {});
  [[nodiscard]] std::string render() const;

 private:
  struct Row {
    std::vector<Cell> cells;
    std::string note;
    std::vector<std::string> details;
  };

  [[nodiscard]] std::vector<std::size_t> column_widths() const;
  [[nodiscard]] std::string render(const Row& row, const std::vector<std::size_t>& widths) const;

  std::vector<Column> columns_;
  TextOptions options_;
  std::vector<Row> rows_;
};

/// The text, wrapped at blanks, with a newline.
std::string paragraph(std::string_view text, const TextOptions& options, Style style = Style::plain);

/// The line under a table that was cut to a limit, or nothing.
std::string omitted_rows(std::size_t count, const TextOptions& options);

}  // namespace jeheap::detail
