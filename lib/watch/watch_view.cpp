#include "watch/watch_view.hpp"

#include "report/row_text.hpp"
#include "report/table.hpp"
#include "report/verdict_text.hpp"

namespace jeheap::detail {
namespace {

using WatchedRow = WatchedService::Row;

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) lines.emplace_back(take_until(text, '\n'));
  return lines;
}

std::vector<std::string> callers_of(const WatchedRow& row, Metric metric) {
  if (!row.now.branches.empty()) return call_paths(row.now, row.now.self.value, metric, false);
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < std::min(row.now.callers.size(), most_callers); ++i)
    lines.push_back(
        fmt::format("← {}{}", row.now.callers[i],
                    row.now.caller_shares[i] < 0.98 ? fmt::format(" ({:.0f}%)", 100 * row.now.caller_shares[i]) : ""));
  if (lines.empty()) lines.emplace_back("(no callers are known)");
  return lines;
}

}  // namespace

std::vector<const WatchedRow*> WatchView::shown_rows() const {
  std::vector<const WatchedRow*> rows;
  const auto matches = [this](const std::string& name) { return contains(name, filter); };
  for (const WatchedRow& row : service_.rows) {
    if (matches(row.now.name) || std::ranges::any_of(row.now.callers, matches)) rows.push_back(&row);
  }
  std::ranges::stable_sort(rows, {}, [this](const WatchedRow* row) {
    const double amount = order_ == Order::size ? row->now.self.value : order_ == Order::change ? row->change() : 0;
    return std::pair(-amount, std::string_view(row->now.name));
  });
  return rows;
}

std::size_t WatchView::chosen_among(const std::vector<const WatchedRow*>& rows) const {
  const auto found = std::ranges::find_if(rows, [this](const WatchedRow* row) {
    return chosen_ && row->pid == chosen_->first && row->now.name == chosen_->second;
  });
  return found == rows.end() ? 0 : static_cast<std::size_t>(found - rows.begin());
}

void WatchView::move_choice(std::ptrdiff_t steps) {
  const std::vector<const WatchedRow*> rows = shown_rows();
  if (rows.empty()) return;
  const auto index =
      std::clamp<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(chosen_among(rows)) + steps, 0, std::ssize(rows) - 1);
  const WatchedRow& row = *rows[static_cast<std::size_t>(index)];
  chosen_ = {row.pid, row.now.name};
}

void WatchView::toggle_callers() {
  move_choice(0);
  if (chosen_ && open_.erase(*chosen_) == 0) open_.insert(*chosen_);
}

void WatchView::next_order() {
  order_ = order_ == Order::name ? Order::size : static_cast<Order>(index_of(order_) + 1);
}

std::string_view WatchView::order_name() const { return std::array{"size", "change", "name"}.at(index_of(order_)); }

std::string WatchView::summary(const TextOptions& options, std::string_view status) const {
  const std::string processes = service_.process_count > 1 ? ", " + plural(service_.process_count, "process") : "";
  std::string text =
      paragraph(fmt::format("{}{}  {}", input_,
                            service_.name.empty() ? "" : fmt::format(" ({}{})", service_.name, processes), status),
                options, Style::bold);
  if (service_.process_count == 0) return text + paragraph("There is no dump yet.", options);
  const char* const since = service_.has_baseline() ? "Since the baseline: " : "";
  if (const std::optional<Trend>& trend = service_.trend) {
    constexpr std::array styles = {Style::rise, Style::caution, Style::caution, Style::plain};
    const std::vector<std::string> lines = verdict_lines(*trend);
    for (std::size_t i = 0; i < lines.size(); ++i)
      text += i == 0 ? paragraph(since + lines[i], options, styles.at(index_of(trend->verdict)))
                     : paragraph(lines[i], options);
  } else {
    text += paragraph(std::string(since) + "It is unknown whether memory grows: that takes more dumps.", options,
                      Style::caution);
  }
  if (!service_.memory)
    return text + paragraph(fmt::format("{}: {}", describe(service_.metric()),
                                        format_value(service_.total, service_.metric())),
                            options);
  std::string parts;
  for (const RssPart& part : describe(*service_.memory))
    parts += fmt::format("{} {} {}", parts.empty() ? ":" : ",", format_bytes(part.bytes), part.name);
  return text + paragraph("RSS " + format_bytes(service_.memory->rss) + parts, options, Style::dim);
}

WatchView::Screen WatchView::draw(const TextOptions& options, std::string_view status, std::size_t most_rows) const {
  const Metric metric = service_.metric();
  TextTable table({{"verdict", true, 0, true},
                   {"size"},
                   {"change", false, 0, true},
                   {"per hour", false, 1, true},
                   {"series", true, 2, true},
                   {"ages", true, 3, true},
                   {"", true, 3, true},
                   {"pid", false, 4, true},
                   {"name"}},
                  options);
  std::vector<const WatchedRow*> rows = shown_rows();
  if (most_rows != 0 && rows.size() > most_rows) rows.resize(most_rows);
  const std::size_t chosen = chosen_among(rows);
  Screen screen{lines_of(summary(options, status)), {}};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const WatchedRow& row = *rows[i];
    const std::optional<TrendRow>& trend = row.trend;
    std::vector<std::string> callers =
        open_.contains({row.pid, row.now.name}) ? callers_of(row, metric) : std::vector<std::string>();
    if (i <= chosen) (i < chosen ? screen.chosen_line : screen.chosen_lines) += 1 + callers.size();
    table.add_row(
        {{trend ? std::string(to_string(trend->verdict)) : "", trend ? style_of(trend->verdict) : Style::plain},
         {format_value(row.now.self.value, metric), Style::bold},
         {trend ? format_change(trend->change, metric) : ""},
         {trend && trend->per_hour && trend->verdict != TrendVerdict::steady ? format_change(*trend->per_hour, metric)
                                                                             : "",
          Style::dim},
         {trend ? sparkline(trend->values, row.times) : ""},
         {age_chart(row.now)},
         {std::string(describe(row.now.age_shape)), Style::dim},
         {service_.process_count > 1 ? std::to_string(row.pid) : ""},
         {row.now.name}},
        source_line(row.now), std::move(callers));
  }
  screen.body = lines_of(table.render());
  // The table starts with an empty line and its headings.
  const auto headings = std::min<std::ptrdiff_t>(2, std::ssize(screen.body));
  screen.head.insert(screen.head.end(), screen.body.begin(), screen.body.begin() + headings);
  screen.body.erase(screen.body.begin(), screen.body.begin() + headings);
  return screen;
}

}  // namespace jeheap::detail
