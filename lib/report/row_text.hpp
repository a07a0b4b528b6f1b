#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "report/phrases.hpp"

// Where the memory of a `TopRow`, a `ChangeRow` or a `TrendRow` was allocated, in words.
namespace jeheap::detail {

/// Only this many rows of a table show their callers.
constexpr std::size_t rows_with_paths = 10;
constexpr std::size_t most_callers = 12;

template <typename Row>
std::string source_line(const Row& row) {
  if (row.file.empty() || row.line == 0 || contains(row.name, row.file)) return {};
  return fmt::format("{}:{}", file_name(row.file), row.line);
}

/// It marks where the path stops holding all of the row, and ends where it holds little.
template <typename Row>
std::string call_path(const Row& row) {
  std::string text;
  double shown = 1;
  for (std::size_t i = 0; i < row.callers.size() && i < most_callers && (i == 0 || row.caller_shares[i] >= 0.2); ++i) {
    text += (i == 0 ? "← " : " ← ") + row.callers[i];
    if (row.caller_shares[i] > shown - 0.02) continue;
    shown = row.caller_shares[i];
    text += fmt::format(" ({:.0f}%)", 100 * shown);
  }
  return text;
}

/// The row's call path, or where its callers differ a line for each main one, with its share of `amount`.
template <typename Row>
std::vector<std::string> call_paths(const Row& row, double amount, Metric metric, bool is_change) {
  std::vector<std::string> lines;
  for (const CallerBranch& branch : row.branches) {
    std::string& line = lines.emplace_back((is_change ? format_change : format_value)(branch.share * amount, metric));
    for (std::size_t i = 0; i < std::min(branch.callers.size(), most_callers); ++i) line += " ← " + branch.callers[i];
  }
  if (lines.empty() && !row.callers.empty()) lines.push_back(call_path(row));
  return lines;
}

}  // namespace jeheap::detail
