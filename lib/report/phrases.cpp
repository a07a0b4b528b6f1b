#include "report/phrases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/option_names.hpp"
#include "base/text.hpp"

namespace jeheap::detail {

namespace {

using Wording = std::pair<std::string_view, std::string_view>;

std::string_view words_for(std::span<const Wording> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Wording::first);
  return found == table.end() ? name : found->second;
}

}  // namespace

std::string_view describe(Metric metric) {
  constexpr std::array names = {"Live heap", "Live objects", "Bytes allocated", "Objects allocated"};
  return names.at(index_of(metric));
}

std::array<RssPart, 5> describe(const RssBreakdown& memory) {
  constexpr auto causes = std::to_array<Wording>({
      {"sampling_error", "sampling error"},
      {"overhead", "threads' caches, and the profiler's own use"},
      {"late_activation", "likely allocated before sampling was turned on"},
      {"reset", "likely allocated before the profiler was reset"},
      {"in_flight", "likely being allocated or moved during the dump"},
      {"unsampled", "beyond sampling error: sampling was off or was reset, or threads cache it"},
  });
  return {{{"profiled", "the live heap", memory.profiled},
           {"unprofiled", words_for(causes, memory.unprofiled_cause), memory.unprofiled},
           {"fragmentation", "gaps in pages that are in use", memory.fragmentation},
           {"held by the allocator", "freed pages and jemalloc's tables", memory.held},
           memory.outside < 0
               ? RssPart{"not resident", "counted above, but never written to or swapped out", memory.outside}
               : RssPart{"outside the allocator", "code, stacks and other mappings", memory.outside}}};
}

std::string_view describe_part(std::string_view name) {
  constexpr auto parts = std::to_array<Wording>({
      {"rss", "RSS"},
      {"profiled", "the live heap"},
      {"unprofiled", "live objects that the profile lacks"},
      {"fragmentation", "fragmentation: gaps in pages that are in use"},
      {"held", "what the allocator holds: freed pages and its tables"},
      {"outside", "memory outside the allocator"},
      {"anonymous", "anonymous mappings outside the allocator"},
      {"stacks", "thread stacks"},
      {"file", "pages of files, which the kernel can take back"},
      {"shared", "shared memory, outside the allocator"},
      {"swap", "swap, which is not in RSS"},
      {"untouched", "less pages that were never written to"},
  });
  return words_for(parts, name);
}

std::string describe_mean_over_time(const ProfileData& data) {
  const LatestTotal latest = data.latest.value_or(LatestTotal());
  return fmt::format("This is a mean over time{}. In the end {} held {}; {} shows that.",
                     latest.processes > 1 ? " and processes" : "",
                     latest.processes > 1 ? plural(latest.processes, "process") + " together" : "the process",
                     format_bytes(latest.bytes), option("InputOptions::latest"));
}

std::string format_change(double value, Metric metric) { return (value > 0 ? "+" : "") + format_value(value, metric); }

std::string format_interval(const Estimate& estimate, Metric metric, bool is_change) {
  if (std::isnan(estimate.low)) return "unknown";
  if (estimate.high - estimate.low < 0.5) return "exact";
  const auto format = is_change ? format_change : format_value;
  std::string low = format(estimate.low, metric);
  const std::string high = format(estimate.high, metric);
  if (low == high) return "all but exact";
  const std::size_t unit = low.find(' ');
  if (unit != std::string::npos && (high.ends_with(low.substr(unit)) || estimate.low == 0)) low.resize(unit);
  return fmt::format("{} to {}", low, high);
}

std::string with_interval(const Estimate& estimate, Metric metric, bool is_change) {
  const std::string interval = format_interval(estimate, metric, is_change);
  return fmt::format("{} ({}{})", (is_change ? format_change : format_value)(estimate.value, metric),
                     interval.ends_with("exact") ? "" : "95% interval ", interval);
}

std::string headline(const ProfileData& data, Metric metric, const Estimate& total) {
  if (!data.is_diff() && find_warning(data.warnings.details(), "truncated") != nullptr)
    return fmt::format("{}, as far as it could be read: {}", describe(metric), with_interval(total, metric, false));
  return fmt::format("{}{}: {}", describe(metric), data.is_diff() ? ", change" : "",
                     with_interval(total, metric, data.is_diff()));
}

std::string describe(const TrendProcess& process) {
  const std::string_view program = process.name.empty() ? "unknown program" : std::string_view(process.name);
  const auto pid = process.dumps.front().pid;
  return pid ? fmt::format("{} (pid {})", program, *pid) : std::string(program);
}

std::string describe_inputs(const Side& side) {
  const std::string dumps = plural(side.inputs(), "dump");
  const std::string of = side.inputs() > 1 && side.families.size() == 1 ? " that may share samples" : "";
  if (side.divisor == static_cast<double>(side.inputs()))
    return side.inputs() == 1 ? dumps : "the mean of " + dumps + of;
  if (side.divisor == 1) return "the sum of " + dumps + of;
  return fmt::format("{}{}{}, divided by {:.4g}", side.inputs() > 1 ? "the sum of " : "", dumps, of, side.divisor);
}

std::string describe_sampling(const Side& side) {
  if (side.interval <= 0) return "sampling rate unknown";
  if (side.interval <= 1) return "every allocation recorded";
  std::string size = format_bytes(side.interval);
  if (const std::size_t zero = size.find(".0 "); zero != std::string::npos) size.erase(zero, 2);
  return "one sample per " + size;
}

std::string format_seconds(double seconds) {
  if (seconds < 120) return fmt::format("{:.{}f} s", seconds, seconds < 0.95 ? 2 : seconds < 10 ? 1 : 0);
  const double hours = seconds / 3600;
  if (hours < 2) return fmt::format("{:.0f} minutes", seconds / 60);
  return hours < 48 ? fmt::format("{:.1f} hours", hours) : fmt::format("{:.1f} days", hours / 24);
}

std::string sparkline(const std::vector<double>& values, const std::vector<double>& times) {
  constexpr std::array bars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const std::size_t count = std::min<std::size_t>(values.size(), 20);
  const double least = std::min(0.0, std::ranges::min(values));
  const double range = std::ranges::max(values) - least;
  std::string text;
  for (std::size_t bar = 0; bar < count; ++bar) {
    std::size_t at = count > 1 ? bar * (values.size() - 1) / (count - 1) : 0;
    if (times.size() == values.size() && times.back() > times.front()) {
      const double time =
          std::lerp(times.front(), times.back(), static_cast<double>(bar) / static_cast<double>(count - 1));
      at = static_cast<std::size_t>(
          std::ranges::min_element(times, {}, [&](double one) { return std::abs(one - time); }) - times.begin());
    }
    text += bars[range > 0 ? static_cast<std::size_t>(std::lround(7 * (values[at] - least) / range)) : 0];
  }
  return text;
}

std::string age_chart(const TopRow& row) {
  constexpr std::array bars = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string chart;
  if (!row.ages) return chart;
  for (const double share : *row.ages)
    chart += bars[static_cast<std::size_t>(std::ceil(8 * (share / std::ranges::max(*row.ages))))];
  return chart;
}

std::string_view describe(AgeShape shape) {
  constexpr std::array names = {"", "old", "young", "even", "mixed"};
  return names.at(index_of(shape));
}

std::string explain_ages(const AgeSpan& span) {
  constexpr std::array ends = {"since the process started", "since its oldest sample",
                               "from its oldest sample to its newest, as a core has no clock"};
  return fmt::format(
      "Ages show when the live bytes were allocated, over the {} {}. Old is start-up data, and young is churn or a "
      "bounded cache. Even means that it is accumulating, though a cache that is still filling looks the same.",
      format_seconds(static_cast<double>(span.milliseconds) / 1000), ends.at(index_of(span.kind)));
}

std::string advice_for(const Changes& changes) {
  const auto is_unsure = [](const ChangeRow& row) { return row.verdict == Verdict::unsure; };
  if (changes.verdict != Verdict::unsure && std::ranges::none_of(changes.rows, is_unsure)) return {};
  if (changes.across_reset) return {};  // Its warning has the advice.
  if (changes.same_process) {
    return fmt::format(
        "Both sides come from one process or its forks. An unsure change is real if the older objects survived, and "
        "may be noise if they were replaced. To settle it, take five or more dumps and run {}, wait longer between "
        "dumps, or lower lg_prof_sample.",
        option("Series::trend"));
  }
  return "An unsure change is suggestive, but sampling could explain it. To settle it, compare directories of several "
         "runs, or lower lg_prof_sample.";
}

}  // namespace jeheap::detail
