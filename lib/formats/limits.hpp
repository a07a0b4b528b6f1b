#pragma once

#include <algorithm>
#include <jeheap/io.hpp>
#include <string>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "model/data.hpp"

namespace jeheap::detail {

/// Zero, as for none, if it is more than jemalloc's largest.
inline double to_interval(std::uint64_t bytes) {
  return bytes <= std::uint64_t{1} << 63U ? static_cast<double>(bytes) : 0;
}

inline std::string too_deep(const LoadOptions& limits) {
  return fmt::format("a stack has more than the limit of {} frames. If it really is a profile, raise {}.",
                     limits.max_depth, option("LoadOptions::max_depth"));
}

/// Throws `Error` if a stack, with its inline frames, is deeper than the limit.
inline void check_depth(const ProfileData& data, const LoadOptions& limits) {
  std::size_t longest_chain = 1;
  for (const ChainId chain : data.chains.ids()) longest_chain = std::max(longest_chain, data.chains[chain].size());
  for (const StackId stack : data.stacks.ids()) {
    if (data.stacks[stack].size() * longest_chain <= limits.max_depth) continue;
    std::size_t depth = 0;
    for (const LocationId id : data.stacks[stack])
      depth += std::max<std::size_t>(1, data.chains[data.locations[id].chain].size());
    if (depth > limits.max_depth) fail(ErrorCode::too_large, "{}: {}", data.metadata.source, too_deep(limits));
  }
}

/// `before` is the text up to the line.
[[noreturn]] inline void fail_long_line(ErrorCode code, std::string_view before, std::string_view name,
                                        const LoadOptions& limits) {
  fail(code, "{}: line {}: longer than the limit of {}. If it really is a profile, raise {}.", name,
       std::ranges::count(before, '\n') + 1, format_bytes(static_cast<double>(limits.max_line_bytes)),
       option("LoadOptions::max_line_bytes"));
}

/// Throws `Error` if a line is longer than the limit. It looks at few of the others.
inline void check_line_lengths(std::string_view text, std::string_view name, const LoadOptions& limits) {
  for (std::string_view rest = text; rest.size() > limits.max_line_bytes;) {
    const std::size_t end = rest.rfind('\n', limits.max_line_bytes);
    if (end == std::string_view::npos) fail_long_line(ErrorCode::too_large, {text.begin(), rest.begin()}, name, limits);
    rest.remove_prefix(end + 1);
  }
}

}  // namespace jeheap::detail
