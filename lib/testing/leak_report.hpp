#pragma once

#include "testing/findings.hpp"

namespace jeheap::detail {

struct LeakReportAccess {
  /// Leaves out what is suppressed, and names the rest. `scope` is for the peak, and may be null.
  static LeakReport make(LeakFindings findings, const LeakCheckOptions& options, const Scope* scope);
  static LeakReport skipped(std::string cause);
  static const std::string& text_of(const LeakReport& report) { return report.text_; }
};

/// Writes to standard error, after what the program has written to standard output.
void print_notice(const std::string& text);

/// Says so if objects passed a search only because the end of a buffer points to them.
void print_doubts(std::string_view subject, const Search& search);

/// The findings that the suppressions leave.
LeakFindings without_suppressed(LeakFindings findings, const Suppressions& suppressions);

}  // namespace jeheap::detail
