#pragma once

#include <jeheap/trend.hpp>
#include <string>
#include <vector>

namespace jeheap::detail {

/// Whether the process grew, and has a say in the verdict.
inline bool grew(const TrendProcess& process) {
  return process.verdict < ServiceVerdict::unknown && !process.short_lived;
}

/// The verdict on a service, as the lines that text reports and the page open with. The first stands by itself.
std::vector<std::string> verdict_lines(const Trend& trend);

/// What those lines would say of one process, if it grew; otherwise the least leak that would have shown in it.
std::vector<std::string> process_lines(const Trend& trend, const TrendProcess& process);

/// Every process, by its place in the trend. Those that grew come first, by how much, and the short-lived last.
std::vector<std::size_t> processes_by_concern(const Trend& trend);

/// The processes that deserve a table, by their places in the trend. Those that grew come first, by how much. If none
/// did, it is the largest alone.
std::vector<std::size_t> notable_processes(const Trend& trend);

/// RSS, and those of its parts that moved; nothing if RSS was not judged.
std::vector<const TrendRow*> moving_memory(const Trend& trend, const TrendProcess& process);

}  // namespace jeheap::detail
