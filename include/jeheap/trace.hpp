#pragma once

#include <jeheap/allocation_log.hpp>
#include <jeheap/trend.hpp>
#include <string>
#include <vector>

// Timelines for Perfetto. Each starts at time zero.
namespace jeheap {
inline namespace v1 {

/// Perfetto opens both.
enum class TraceFormat {
  json,     ///< Chrome's trace events.
  fuchsia,  ///< FXT, which is smaller and loads faster.
};

/// A timeline as a file.
struct Trace {
  std::string content;                        ///< The file's bytes.
  std::vector<std::string> warnings;          ///< As in `Profile::warnings`.
  std::vector<Warning> warning_details = {};  ///< The same, each with its code.
};

/// For each process, an instant at each dump, and counters for the total, for the allocator's figures, and for as many
/// of the largest rows as the series' query allows. Throws `Error` if the series is empty.
JEHEAP_API Trace to_trace(const Series& series, TraceFormat format);

/// One span for each sampled object, named for its row. Throws `Error` unless the log was loaded with `keep_objects`.
JEHEAP_API Trace to_trace(const AllocationLog& log, TraceFormat format, const Query& query = {});

}  // namespace v1
}  // namespace jeheap
