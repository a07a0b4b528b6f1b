#include "report/page_views.hpp"

#include "analysis/analysis.hpp"
#include "analysis/flame_tree.hpp"

namespace jeheap::detail {
namespace {

Json page_ages(std::span<const double> ages, AgeShape shape) {
  Json shares = Json::array();
  for (const double share : ages) shares.push_back(std::round(1000 * share) / 1000);
  return {{"shape", describe(shape)}, {"shares", std::move(shares)}};
}

Json remarks_of(const Top& top, PageNames& names) {
  Json remarks = {{"warnings", page_warnings(top.warning_details)}, {"ages", Json::array()}};
  for (const TopRow& row : top) {
    if (row.ages) remarks["ages"].push_back(Json::array({names(row.name), page_ages(*row.ages, row.age_shape)}));
  }
  if (const auto& span = data_of(top.profile).facts.age_span; span && !remarks["ages"].empty())
    remarks["agesMeaning"] = explain_ages(*span);
  if (!top.memory) return remarks;
  for (const RssPart& part : describe(*top.memory))
    remarks["memory"].push_back({{"name", part.name}, {"meaning", part.meaning}, {"bytes", page_number(part.bytes)}});
  return remarks;
}

class ViewWriter {
 public:
  ViewWriter(const Profile& profile, View& frames, const ViewPaths& paths, const Calls& calls, PageNames& names)
      : profile_(profile), query_(frames.query()), frames_(frames), paths_(paths), calls_(calls), names_(names) {}

  Json write(std::size_t detail, std::vector<Warning>& warnings) && {
    view_ = {{"metric", to_string(query_.metric)}, {"rows", Json::array()}, {"edges", Json::array()}};
    warnings = data_of(profile_).is_diff() ? add_changes() : add_holders();
    const FlameTrees trees(frames_, paths_);
    view_["down"] = tree(trees.build(false, detail + 1));
    view_["up"] = tree(trees.build(true, detail + 1));
    const auto [edges, left_out] = calls_.heaviest(detail);
    for (const Edge& edge : edges) {
      view_["edges"].push_back(
          {names_(frames_.name(edge.caller)), names_(frames_.name(edge.callee)), page_number(edge.amount.net())});
    }
    view_["edgesLeftOut"] = left_out;
    return std::move(view_);
  }

 private:
  /// The standard library's frames between the user's are in no graph, and so get no row.
  bool is_drawn(const std::string& name) {
    const RowId row = frames_.intern(name);
    return index_of(row) < paths_.is_drawn.size() && paths_.is_drawn[row] != 0;
  }

  template <typename Row>
  Json& add_row(const Row& row, const Estimate& self) {
    Json& added = view_["rows"].emplace_back(page_row(row, names_));
    added["self"] = page_estimate(self);
    if (!row.callers.empty())
      added["paths"] = page_paths(row, self.value, query_.metric, data_of(profile_).is_diff(), names_);
    return added;
  }

  /// This and the next return the warnings.
  std::vector<Warning> add_holders() {
    // Every row gets its source line, as a small one may be the one that grows.
    const Top holders = top_of_view(profile_, frames_, roll_up(frames_, paths_), query_.limit);
    view_.update({{"total", page_estimate(holders.total)}, {"rowsLeftOut", holders.omitted}});
    view_["remarks"] = remarks_of(holders, names_);
    for (const TopRow& row : holders) {
      if (is_drawn(row.name)) add_row(row, row.self)["cumulative"] = page_estimate(row.cumulative);
    }
    return holders.warning_details;
  }

  std::vector<Warning> add_changes() {
    const Changes own = changes_of_view(profile_, frames_, query_.limit);
    view_.update({{"total", page_estimate(own.change)},
                  {"before", page_number(own.before.value)},
                  {"after", page_number(own.after.value)},
                  {"verdict", to_string(own.verdict)},
                  {"advice", advice_for(own)},
                  {"remarks", {{"warnings", page_warnings(own.warning_details)}, {"ages", Json::array()}}}});
    std::map<std::string_view, std::size_t> places;
    for (const ChangeRow& row : own.rows) {
      places[row.name] = view_["rows"].size();
      add_row(row, row.change)
          .update({{"before", page_number(row.before.value)},
                   {"after", page_number(row.after.value)},
                   {"verdict", to_string(row.verdict)}});
    }
    add_cumulative_changes(places);
    return own.warning_details;
  }

  /// This also gives rows to the functions that only call others.
  void add_cumulative_changes(const std::map<std::string_view, std::size_t>& places) {
    const Table<RowId, RowSums> sums = sum_rows(paths_, frames_.row_count());
    Query cumulative = query_;
    cumulative.cumulative = true;
    cumulative.limit = 0;
    std::size_t left_out = 0;
    Json& rows = view_["rows"];
    for (const ChangeRow& row : find_changes(profile_, cumulative).rows) {
      if (!is_drawn(row.name)) continue;
      const auto place = places.find(row.name);
      const bool is_new = place == places.end();
      if (is_new && (rows.size() >= 2 * query_.limit || !sums[frames_.intern(row.name)].self.is_zero())) {
        ++left_out;
        continue;
      }
      if (is_new) rows.push_back({{"name", names_(row.name)}, {"self", {0, 0, 0}}, {"before", 0}, {"after", 0}});
      (is_new ? rows.back() : rows[place->second])
          .update({{"cumulative", page_estimate(row.change)}, {"cumulativeVerdict", to_string(row.verdict)}});
    }
    view_["rowsLeftOut"] = left_out;
  }

  Json tree(const std::vector<FlameNode>& nodes) {
    Json list = Json::array();
    for (const FlameNode& node : nodes) {
      Json& packed = list.emplace_back(
          Json::array({node.parent, names_(frames_.name(node.row)), page_number(node.width),
                       page_number(node.ending_width), page_number(node.value.low), page_number(node.value.high)}));
      if (data_of(profile_).is_diff())
        packed.insert(packed.end(), {page_number(node.value.value), index_of(node.verdict)});
    }
    return list;
  }

  const Profile& profile_;
  const Query& query_;
  View& frames_;
  const ViewPaths& paths_;
  const Calls& calls_;
  PageNames& names_;
  Json view_;
};

}  // namespace

Json PageViews::write(Metric metric, std::size_t detail, PageNames& names) {
  query_.metric = metric;
  query_.limit = detail / 4 + 1;
  if (!calls_ || !reweigh(frames_, paths_)) {
    // Two sets at once would be the peak of our memory.
    calls_.reset();
    paths_ = {};
    paths_ = collect_paths(frames_, true);
    calls_.emplace(paths_);
  }
  return ViewWriter(profile_, frames_, paths_, *calls_, names).write(detail, warnings);
}

Json page_remarks(const Profile& dump, Query query, PageNames& names) {
  query.limit = Top::rows_with_callers;
  return remarks_of(find_top(dump, query), names);
}

}  // namespace jeheap::detail
