#pragma once

#include "analysis/series_parts.hpp"
#include "report/page_samples.hpp"

namespace jeheap::detail {

/// Where one of a trend's processes is in the page.
struct TrendPlace {
  std::optional<std::size_t> process;  ///< None if the page has no room to list it.
  std::vector<double> moments;         ///< Of the dumps that the trend judged.
};

/// The processes of a trend that came without its series, as the page lists them.
std::vector<TrendPlace> add_processes_of(const Trend& trend, Json& page);

/// How a dump was sampled, as the page needs it to add dumps up.
Json page_sampling(const Side& side);

/// A series's programs, processes and dumps, as the page lists them: those that grew first. A dump's moment is in
/// seconds since the first of all, or if any dump lacks a time, its number in its process. The series must outlive
/// this.
class PageProcesses {
 public:
  /// `trend` is the series's, if it has one. Throws `Error` if it is another's.
  PageProcesses(const SeriesData& series, const std::optional<Trend>& trend, std::size_t detail);

  /// `series` is this one or a narrowed one, and `trend` is its trend.
  [[nodiscard]] std::vector<TrendPlace> places_in(const SeriesData& series, const Trend& trend) const;
  /// One for each listed process, in their order.
  [[nodiscard]] std::vector<DumpChain> chains() const;
  /// The selection that is this dump alone.
  [[nodiscard]] Json selection_of(const SeriesProcess& process, const SeriesDump& dump) const;

  void add_to(Json& page, std::span<const Metric> metrics, const Query& query, PageNames& names) const;
  void add_samples_to(Json& page, const PackedSamples& samples) const;

  std::vector<SeriesProgram> programs;  ///< The first is that of the first process.

 private:
  struct Entry {
    const SeriesProcess* process;
    std::size_t program = 0;
    bool ended = false;
    bool grew = false;
    std::string id = {};
    std::string title = {};
    DumpList dumps = {};               ///< Those that are listed, in order.
    std::vector<double> moments = {};  ///< Of all dumps, as they were added.
  };

  void rank(const std::optional<Trend>& trend);
  void place_dumps(std::size_t most_dumps);
  void give_ids();
  [[nodiscard]] Json dump_json(const Entry& entry, const SeriesDump& dump, std::span<const Metric> metrics) const;

  const SeriesData& series_;
  std::size_t detail_;
  std::vector<Entry> entries_;
  std::map<const SeriesProcess*, std::size_t> places_;  ///< In `entries_`.
  std::size_t listed_ = 0;                              ///< How many of the first entries the page has room for.
  std::optional<double> start_;                         ///< In seconds since 1970, if all dumps record their times.
};

}  // namespace jeheap::detail
