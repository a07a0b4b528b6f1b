#include "report/page_data.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/flame_tree.hpp"
#include "base/text.hpp"
#include "report/json.hpp"
#include "report/phrases.hpp"
#include "report/row_text.hpp"
#include "report/table.hpp"
#include "report/verdict_text.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t most_threads = 16;
constexpr std::size_t most_processes = 16;
constexpr std::size_t longest_name = 400;
constexpr std::size_t most_trend_rows = 40;

// Whole numbers are most of the page's size, so only small figures keep decimals.
Json number(double value) {
  if (std::abs(value) >= 100 && std::abs(value) < 0x1p53) return std::llround(value);
  return value == std::trunc(value) && std::abs(value) < 100 ? Json(static_cast<int>(value))
                                                             : Json(std::round(value * 100) / 100);
}

Json triple(const Estimate& estimate) {
  return Json::array({number(estimate.value), number(estimate.low), number(estimate.high)});
}

class PageBuilder {
 public:
  PageBuilder(const Profile& profile, const PageOptions& options, std::size_t detail)
      : profile_(profile), data_(data_of(profile)), options_(options), detail_(detail) {}

  Json build() {
    Query query = options_.query;
    query.by = GroupBy::function;
    query.limit = data_.is_diff() ? 1 : rows_for(detail_);
    query.cumulative = false;
    const Top summary = top(profile_, query);
    Json page = {{"title", printable(options_.title.empty() ? std::string(data_.known_name()) : options_.title)},
                 {"facts", facts()},
                 {"isDiff", data_.is_diff()},
                 {"metric", to_string(query.metric)},
                 {"warnings", summary.warnings},
                 {"verdict", Json()},
                 {"memory", Json::array()},
                 {"series", Json::array()}};
    if (summary.memory) {
      for (const RssPart& part : describe(*summary.memory))
        page["memory"].push_back({{"name", part.name}, {"meaning", part.meaning}, {"bytes", part.bytes}});
    }
    if (options_.trend) add_series(*options_.trend, page);

    std::vector<std::string> threads = threads_of(query);
    page["threadsLeftOut"] = threads.size() - std::min(threads.size(), most_threads);
    threads.resize(threads.size() > 1 ? std::min(threads.size(), most_threads) : 0);
    for (const Metric metric : all_metrics) {
      if (!data_.has(metric)) continue;
      query.metric = metric;
      query.thread = options_.query.thread;
      page["views"].push_back(metric == options_.query.metric ? view(query, "", detail_, &summary)
                                                              : view(query, "", detail_ / 2));
      for (const std::string& thread : threads) {
        query.thread = thread;
        page["views"].push_back(view(query, thread, detail_ / (2 * threads.size())));
      }
    }
    for (const StringId id : names_.ids()) page["names"].push_back(names_[id]);
    return page;
  }

 private:
  std::size_t name(std::string_view text) {
    const std::string shown = shortened(text, longest_name);
    return index_of(names_.intern(shown));
  }

  [[nodiscard]] Json facts() const {
    Json list = Json::array();
    const auto add = [&](const std::string& fact) { list.push_back(printable(fact)); };
    if (data_.is_diff()) {
      add("before: " + describe_inputs(data_.base) + ", " + describe_sampling(data_.base));
      add("after: " + describe_inputs(data_.now) + ", " + describe_sampling(data_.now));
    } else {
      if (data_.latest) add(describe_mean_over_time(data_));
      add(describe_inputs(data_.now));
      add(describe_sampling(data_.now));
    }
    const Metadata& metadata = data_.metadata;
    if (!metadata.source.empty()) add(std::string(file_name(metadata.source)));
    if (!metadata.host.empty()) add("host " + metadata.host);
    for (const auto& [key, value] : metadata.labels) add((key + ": ").append(value.substr(0, 80)));
    if (!options_.query.thread.empty()) add("thread " + options_.query.thread + " only");
    for (const auto& [key, value] : options_.query.labels) add(fmt::format("only {} {}", key, value.substr(0, 80)));
    if (options_.query.focus || options_.query.ignore || options_.query.hide) add("filtered");
    return list;
  }

  [[nodiscard]] std::vector<std::string> threads_of(Query query) const {
    // With the empty set and one other, there is no choice of threads to offer.
    if (data_.label_sets.size() <= 2) return {};
    query.by = GroupBy::thread;
    View view(data_, query);
    const Rollup rollup(view, query.metric);
    const RowId of_no_thread = view.row(LabelSetId{});
    std::vector<RowId> rows;
    for (const RowId row : rollup.rows.ids()) {
      if (!rollup.rows[row].self.is_zero() && row != of_no_thread) rows.push_back(row);
    }
    std::ranges::stable_sort(rows, std::greater(), [&](RowId row) { return weight_of(rollup.rows[row].self); });
    std::vector<std::string> names;
    names.reserve(rows.size());
    for (const RowId row : rows) names.emplace_back(view.name(row));
    return names;
  }

  static std::size_t rows_for(std::size_t detail) { return detail / 4 + 1; }

  /// `holders` is the answer to the query, if that is known already.
  Json view(Query query, const std::string& thread, std::size_t detail, const Top* holders = nullptr) {
    query.limit = rows_for(detail);
    Json result = {{"metric", to_string(query.metric)},
                   {"thread", printable(thread)},
                   {"rows", Json::array()},
                   {"edges", Json::array()}};
    View frames(data_, query);
    const FlameTrees trees(frames);
    if (data_.is_diff())
      add_changes(query, result);
    else
      add_holders(holders != nullptr ? *holders : top(profile_, query), frames, result);
    result["down"] = tree(frames, trees.build(false, detail + 1));
    result["up"] = tree(frames, trees.build(true, detail + 1));
    const std::vector<Edge> edges = collect_edges(trees.paths);
    for (const Edge& edge : std::span(edges).first(std::min(edges.size(), detail))) {
      result["edges"].push_back(
          {name(frames.name(edge.caller)), name(frames.name(edge.callee)), number(edge.amount.net())});
    }
    result["edgesLeftOut"] = edges.size() - result["edges"].size();
    return result;
  }

  template <typename Row>
  Json row_start(const Row& row, double amount, Metric metric) {
    Json result = {{"name", name(row.name)}};
    if (!row.file.empty())
      result["source"] = printable(row.file) + (row.line == 0 ? "" : ':' + std::to_string(row.line));
    for (std::size_t i = 0; i < row.callers.size() && i < 6 && row.caller_shares[i] >= 0.5; ++i)
      result["path"].push_back(name(row.callers[i]));
    if (row.branches.empty()) return result;
    for (const std::string& line : call_paths(row, amount, metric, data_.is_diff()))
      result["branches"].push_back(name(line));
    return result;
  }

  void add_holders(const Top& holders, View& frames, Json& result) {
    result["total"] = triple(holders.total);
    result["rowsLeftOut"] = holders.omitted;
    const std::size_t drawn = frames.row_count();
    for (const TopRow& row : holders) {
      if (index_of(frames.intern(row.name)) >= drawn) continue;  // the standard library's, between the user's frames
      Json& added = result["rows"].emplace_back(row_start(row, row.self.value, holders.metric));
      added["self"] = triple(row.self);
      added["cumulative"] = triple(row.cumulative);
    }
  }

  void add_changes(const Query& query, Json& result) {
    const Changes found = changes(profile_, query);
    result.update({{"total", triple(found.change)},
                   {"before", number(found.before.value)},
                   {"after", number(found.after.value)},
                   {"verdict", to_string(found.verdict)},
                   {"advice", advice_for(found)},
                   {"rowsLeftOut", found.omitted}});
    for (const ChangeRow& row : found.rows) {
      result["rows"]
          .emplace_back(row_start(row, row.change.value, query.metric))
          .update({{"self", triple(row.change)},
                   {"before", number(row.before.value)},
                   {"after", number(row.after.value)},
                   {"verdict", to_string(row.verdict)}});
    }
  }

  Json tree(const View& frames, const std::vector<FlameNode>& nodes) {
    Json list = Json::array();
    for (const FlameNode& node : nodes) {
      Json& packed =
          list.emplace_back(Json::array({node.parent, name(frames.name(node.row)), number(node.width),
                                         number(node.ending_width), number(node.value.low), number(node.value.high)}));
      if (data_.is_diff()) packed.insert(packed.end(), {number(node.value.value), index_of(node.verdict)});
    }
    return list;
  }

  Json trend_row(const TrendRow& row, std::string_view shown_name, Metric metric) {
    Json values = Json::array();
    for (const double value : row.values) values.push_back(number(value));
    Json paths = Json::array();
    for (const std::string& line : call_paths(row, row.change, metric, true)) {
      if (row.rose()) paths.push_back(name(line));
    }
    return {{"name", name(shown_name)},          {"values", values},
            {"change", number(row.change)},      {"rate", number(row.per_hour.value_or(row.per_dump))},
            {"verdict", to_string(row.verdict)}, {"paths", paths}};
  }

  Json series_of(const Trend& trend, std::size_t index) {
    const TrendProcess& process = trend.processes[index];
    Json series = {{"process", printable(describe(process))},
                   {"verdict", to_string(process.verdict)},
                   {"metric", to_string(trend.metric)},
                   {"seconds", Json::array()},
                   {"total", trend_row(process.total, "total", trend.metric)},
                   {"rows", Json::array()},
                   {"memory", Json::array()}};
    for (std::size_t i = 0; process.total.per_hour && i < process.times.size(); ++i)
      series["seconds"].push_back(std::round(1000 * (process.times[i] - process.times[0])) / 1000);
    for (const TrendRow& row : trend.rows) {
      if (row.process == index && series["rows"].size() < std::min(most_trend_rows, detail_ / 100 + 1))
        series["rows"].push_back(trend_row(row, row.name, trend.metric));
    }
    for (const TrendRow* row : moving_memory(trend, process))
      series["memory"].push_back(trend_row(*row, short_part_name(row->name), trend.metric));
    return series;
  }

  void add_series(const Trend& trend, Json& page) {
    Json lines = Json::array();
    for (const std::string& line : verdict_lines(trend)) lines.push_back(printable(line));
    page["verdict"] = {{"name", to_string(trend.verdict)}, {"lines", lines}};
    const std::vector<std::size_t> notable = notable_processes(trend);
    for (std::size_t i = 0; i < std::min(notable.size(), most_processes); ++i)
      page["series"].push_back(series_of(trend, notable[i]));
    if (notable.size() > most_processes)
      page["warnings"].push_back(
          fmt::format("the timeline shows only the {} processes that grew most.", most_processes));
    for (const Warning& warning : trend.warning_details) {
      if (bears_on_verdict(warning)) page["warnings"].push_back(warning.message);
    }
  }

  const Profile& profile_;
  const ProfileData& data_;
  const PageOptions& options_;
  std::size_t detail_;
  TextSet<StringId> names_;
};

}  // namespace

std::string page_data(const Profile& profile, const PageOptions& options, std::size_t detail) {
  return PageBuilder(profile, options, detail).build().dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace jeheap::detail
