#include "model/data.hpp"

#include <algorithm>
#include <limits>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace jeheap::detail {

std::uint64_t Side::inputs() const {
  std::uint64_t count = 0;
  for (const auto& [family, dumps] : families) count += dumps;
  return count;
}

double Side::inflation() const {
  double squares = 0;
  for (const auto& [family, dumps] : families) squares += static_cast<double>(dumps) * static_cast<double>(dumps);
  return squares > 0 ? squares / static_cast<double>(inputs()) : 1;
}

double Side::resolution(Metric metric) const {
  if (interval <= 0) return std::numeric_limits<double>::quiet_NaN();
  if (interval <= 1) return 0;
  return (counts_bytes(metric) ? interval : interval / 8) * inflation() / divisor;
}

std::string_view ProfileData::program() const {
  const auto found = std::ranges::find_if(modules, &Module::main);
  return found == modules.end() ? std::string_view() : found->path;
}

std::string_view ProfileData::known_name() const { return facts.name.empty() ? file_name(program()) : facts.name; }

void ProfileData::require(Metric metric) const {
  if (has(metric)) return;
  fail(ErrorCode::missing_metric, "{}: {} is not recorded{}. {}", metadata.source.empty() ? "profile" : metadata.source,
       to_string(metric), now.inputs() > 1 || is_diff() ? " in every input" : "",
       is_live(metric) ? "Choose another metric."
                       : "jemalloc counts freed objects only with prof_accum:true in MALLOC_CONF.");
}

std::string format_value(double value, Metric metric) {
  return counts_bytes(metric) ? format_bytes(value) : format_count(value);
}

}  // namespace jeheap::detail
