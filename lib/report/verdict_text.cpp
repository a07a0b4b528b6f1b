#include "report/verdict_text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>

#include "analysis/steps.hpp"
#include "base/option_names.hpp"
#include "report/row_text.hpp"

namespace jeheap::detail {
namespace {

constexpr double seconds_in_hour = 3600;

double duration_of(const TrendProcess& process) {
  return process.times.empty() ? 0 : process.times.back() - process.times.front();
}

// Such as `in 5.0 minutes`, or without times `over 30 dumps`.
std::string describe_span(const TrendProcess& process) {
  const double seconds = duration_of(process);
  return seconds <= 0 ? "over " + plural(process.dumps.size(), "dump") : "in " + format_seconds(seconds);
}

std::string describe_rate(double amount, const TrendProcess& process, Metric metric) {
  const double seconds = duration_of(process);
  return seconds > 0 ? fmt::format(" ({} an hour)", format_value(amount * seconds_in_hour / seconds, metric)) : "";
}

std::string subject_of(const Trend& trend) {
  if (trend.covers_all_memory) return "Memory";
  return trend.metric == Metric::inuse_space ? "The chosen part of the heap"
                                             : fmt::format("The figure for {}", to_string(trend.metric));
}

std::string growth_headline(const Trend& trend, const TrendProcess& process) {
  const Growth& growth = process.growth;
  const std::string gain = fmt::format("{} gained {} {}", describe(process), format_value(growth.amount, trend.metric),
                                       describe_span(process));
  if (process.ended)
    return fmt::format("{} grew: {}{}, and has since ended.", subject_of(trend), gain,
                       describe_rate(growth.amount, process, trend.metric));
  if (process.verdict != ServiceVerdict::growing) {
    const bool unsettled =
        find_warning(trend.warning_details, "too_soon") != nullptr || process.dumps.size() < enough_dumps;
    return fmt::format("{} grew, {}: {}.", subject_of(trend),
                       unsettled ? "and it is too soon to tell if it has stopped" : "then levelled off", gain);
  }
  // Beside a large step, a small leak must not be given the step's rate.
  const bool mostly_a_step = growth.still_rising < growth.amount / 4;
  return fmt::format("{} is growing: {}{}{}.", subject_of(trend), gain,
                     mostly_a_step
                         ? fmt::format(", of which {} is still rising", format_value(growth.still_rising, trend.metric))
                         : "",
                     describe_rate(mostly_a_step ? growth.still_rising : growth.amount, process, trend.metric));
}

std::string where_in_rss(const TrendProcess& process) {
  const Growth& growth = process.growth;
  const TrendRow& rss = process.memory.front();
  // After an early spike, the two ends would hide the rise.
  const bool ends_mislead = rss.rose() && rss.values.back() - rss.values.front() < rss.change / 2;
  std::string text = ends_mislead ? fmt::format("Apart from swings, its RSS rose by {}, to {}",
                                                format_bytes(rss.change), format_bytes(rss.values.back()))
                                  : fmt::format("Its RSS went from {} to {}", format_bytes(rss.values.front()),
                                                format_bytes(rss.values.back()));
  if (growth.part.empty()) return text + ". Neither that nor the whole heap rose clearly, but some sites did.";
  if (growth.part == "untouched")
    return text + ", outside the live heap: earlier allocations are being filled, or anonymous mappings are growing.";
  if (!rss.rose())
    return text + fmt::format(". The growth is in {}, in pages that were resident already or are not yet written to.",
                              describe_part(growth.part));
  text += fmt::format(". {} is in {}",
                      growth.in_part > growth.amount / 2 ? "Most of the growth" : "The largest part of the growth",
                      describe_part(growth.part));
  if (growth.mapping.empty()) return text + '.';
  return text + fmt::format(", in {}{}.", growth.mapping,
                            growth.mapping_is_fixed ? ", which is filling up to its fixed size" : "");
}

void explain_growth(const Trend& trend, const TrendProcess& process, std::vector<std::string>& lines) {
  const Growth& growth = process.growth;
  if (trend.covers_all_memory && !process.memory.empty()) lines.push_back(where_in_rss(process));
  if (const auto pid = process.dumps.back().pid; pid && growth.part == "fragmentation")
    lines.push_back(
        fmt::format("`jeheap inspect pid:{}` says which variable pins those pages, if it still runs.", *pid));
  if (growth.site) {
    TrendRow site = *growth.site;
    constexpr std::size_t callers_shown = 3;
    site.callers.resize(std::min(site.callers.size(), callers_shown));
    const std::string line = source_line(site);
    lines.push_back(fmt::format("{} was allocated in {}{}{}{}", format_value(site.change, trend.metric), site.name,
                                line.empty() ? "" : " (" + line + ')', site.callers.empty() ? "" : " ",
                                call_path(site)));
  } else if (growth.part == "profiled" && trend.rows_are_sites) {
    lines.push_back(fmt::format("No one site stands out. To see smaller ones, lower {}.", option("lg_prof_sample")));
  }
}

// Such as `Of the other processes, 2 also grew, 3 were steady and 60 were short-lived.`
std::string count_the_rest(const Trend& trend, const TrendProcess* lead) {
  std::array<std::size_t, 4> counts = {};
  for (const TrendProcess& process : trend.processes) {
    if (&process != lead && !process.short_lived) ++counts.at(index_of(process.verdict));
  }
  std::vector<std::string> parts;
  const auto add = [&](std::size_t count, std::string_view one, std::string_view many) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, count == 1 ? one : many));
  };
  const std::string also = lead != nullptr && trend.growth > lead->growth.amount
                               ? fmt::format("also grew, for a total of {}", format_value(trend.growth, trend.metric))
                               : "also grew";
  add(counts[index_of(ServiceVerdict::growing)] + counts[index_of(ServiceVerdict::stepped)], also, also);
  add(counts[index_of(ServiceVerdict::steady)], "was steady", "were steady");
  add(counts[index_of(ServiceVerdict::unknown)], "showed no growth", "showed no growth");
  const std::string peak = " short-lived, holding up to " + format_value(trend.short_lived_peak, trend.metric);
  add(trend.short_lived, "was" + peak, "were" + peak);
  if (parts.empty() || (lead == nullptr && trend.processes.size() == 1 && trend.short_lived == 0)) return {};
  return fmt::format("Of the {}processes, {}.", lead == nullptr ? "" : "other ", fmt::join(parts, "; "));
}

// The warnings say more about each.
std::string blind_spots(const Trend& trend) {
  std::vector<std::string> reasons;
  const auto add = [&](WarningCode code, std::string_view reason) {
    if (find_warning(trend.warning_details, code) != nullptr && std::ranges::count(reasons, reason) == 0)
      reasons.emplace_back(reason);
  };
  const std::string_view few = trend.processes.size() > 1 ? "a process has too few dumps" : "there are too few dumps";
  add("short_series", few);
  add("single_dump", few);
  add("rss_not_recorded", "the dumps do not record RSS");
  add("process_without_dumps", "a process left no dump");
  add("process_not_found", "a process left no dump");
  add("process_not_profiled", "a process was not profiled throughout");
  add("dumps_dropped", "the limits left no room for a process's dumps");
  add("process_stopped_dumping", "a process stopped dumping");
  add("folder_not_read", "a folder of dumps was not read");
  add("dumps_ended_early", "the dumps ended before the command did");
  add("run_incomplete", "a process went on after the last dump");
  return fmt::format("{}", fmt::join(reasons, ", and "));
}

void explain_quiet(const Trend& trend, std::vector<std::string>& lines) {
  const auto reach = [](const TrendProcess& one) {
    return std::tuple(!one.short_lived, duration_of(one), one.dumps.size());
  };
  const auto doubt = [](const TrendProcess& one) { return std::pair(!one.short_lived, one.least_visible_leak); };
  const TrendProcess& longest = *std::ranges::max_element(trend.processes, {}, reach);
  const TrendProcess& noisiest = *std::ranges::max_element(trend.processes, {}, doubt);
  if (trend.verdict == ServiceVerdict::unknown) {
    lines.push_back(fmt::format("It is unknown whether memory grew: none was seen to {}, but {}.",
                                describe_span(longest), blind_spots(trend)));
  } else if (trend.covers_all_memory) {
    lines.push_back(fmt::format("Memory was steady: neither RSS nor the heap grew {}, from the first dump to the last.",
                                describe_span(longest)));
  } else {
    lines.push_back(
        fmt::format("{} was steady {}. The rest of memory was not judged.", subject_of(trend), describe_span(longest)));
  }
  // With so few dumps, no leak is too large to escape.
  if (noisiest.dumps.size() < 3) return;
  lines.push_back(fmt::format("A leak of under {}{} in {} would have escaped.",
                              format_value(noisiest.least_visible_leak, trend.metric),
                              describe_rate(noisiest.least_visible_leak, noisiest, trend.metric),
                              trend.processes.size() > 1 ? "one process" : "that time"));
}

}  // namespace

std::vector<std::size_t> processes_by_concern(const Trend& trend) {
  std::vector<std::size_t> order(trend.processes.size());
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::ranges::stable_sort(order, {}, [&](std::size_t i) {
    const TrendProcess& process = trend.processes[i];
    return std::tuple(process.short_lived, std::min(process.verdict, ServiceVerdict::unknown), -process.growth.amount,
                      -process.total.values.back());
  });
  return order;
}

std::vector<std::size_t> notable_processes(const Trend& trend) {
  std::vector<std::size_t> order = processes_by_concern(trend);
  const auto growers = static_cast<std::size_t>(std::ranges::count_if(trend.processes, grew));
  order.resize(std::min(order.size(), std::max<std::size_t>(growers, 1)));
  return order;
}

std::vector<const TrendRow*> moving_memory(const Trend& trend, const TrendProcess& process) {
  std::vector<const TrendRow*> moving;
  for (const auto* rows : {&process.memory, &process.outside}) {
    for (const TrendRow& row : *rows) {
      const bool told_by_kind = row.name == "outside" && !process.outside.empty();
      if (trend.covers_all_memory && (row.name == "rss" || (row.verdict != TrendVerdict::steady && !told_by_kind)))
        moving.push_back(&row);
    }
  }
  return moving;
}

std::vector<std::string> process_lines(const Trend& trend, const TrendProcess& process) {
  const std::string who = describe(process);
  const std::string span = describe_span(process);
  if (process.short_lived) return {fmt::format("{} was short-lived, and has no say in the verdict.", who)};
  if (grew(process)) {
    std::vector<std::string> lines = {growth_headline(trend, process)};
    explain_growth(trend, process, lines);
    return lines;
  }
  if (process.verdict == ServiceVerdict::unknown) {
    return {fmt::format("It is unknown whether {} grew: nothing was seen to {}, but {}.", who, span,
                        process.dumps.size() < enough_dumps ? "it has too few dumps" : "its dumps do not record RSS")};
  }
  return {
      fmt::format("{} was steady in {}.{}", subject_of(trend), who,
                  trend.covers_all_memory ? "" : " The rest of memory was not judged."),
      fmt::format("A leak of under {}{} {} would have escaped.", format_value(process.least_visible_leak, trend.metric),
                  describe_rate(process.least_visible_leak, process, trend.metric), span)};
}

std::vector<std::string> verdict_lines(const Trend& trend) {
  std::vector<std::string> lines;
  if (trend.processes.empty()) return lines;
  const TrendProcess& first = trend.processes[notable_processes(trend).front()];
  const TrendProcess* const lead = grew(first) ? &first : nullptr;
  if (const Warning* total = find_warning(trend.warning_details, "service_total_grew"))
    lines.push_back((trend.verdict == ServiceVerdict::growing ? "Memory is growing: " : "Memory grew: ") +
                    total->message);
  if (lead != nullptr) {
    lines.push_back(growth_headline(trend, *lead));
    explain_growth(trend, *lead, lines);
  } else if (lines.empty()) {
    explain_quiet(trend, lines);
  }
  if (std::string rest = count_the_rest(trend, lead); !rest.empty()) lines.push_back(std::move(rest));
  if (const std::string unseen = blind_spots(trend); trend.verdict < ServiceVerdict::unknown && !unseen.empty())
    lines.push_back("There may be more, since " + unseen + '.');
  return lines;
}

}  // namespace jeheap::detail
