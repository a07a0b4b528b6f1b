#include "report/callgrind.hpp"

#include <fmt/format.h>

#include <map>

#include "base/text.hpp"

namespace jeheap::detail {
namespace {

using NameTable = std::map<std::string, std::size_t>;

// Gives a name in full once, and by its number from then on. With a number in front, no name can be taken for one.
std::string numbered(const std::string& name, NameTable& numbers) {
  const auto [entry, added] = numbers.try_emplace(name, numbers.size() + 1);
  return added ? fmt::format("({}) {}", entry->second, printable(name.empty() ? "??" : name))
               : fmt::format("({})", entry->second);
}

}  // namespace

std::string write_callgrind(const Paths& paths, const Table<RowId, SourcePlace>& places, std::string_view events,
                            bool both_sides) {
  NameTable files;
  NameTable functions;
  std::string text = fmt::format("events: {}\n\n", events);
  const auto start = [&](const SourcePlace& place, std::string_view prefix) {
    text += fmt::format("{}fl={}\n", prefix, numbered(place.file, files));
    text += fmt::format("{}fn={}\n", prefix, numbered(place.function, functions));
  };
  const auto cost = [&](const SourcePlace& place, const Amount& amount) {
    text += both_sides ? fmt::format("{} {:.0f} {:.0f}\n\n", place.line, amount.base.value, amount.now.value)
                       : fmt::format("{} {:.0f}\n\n", place.line, amount.net());
  };

  const Table<RowId, RowSums> rows = sum_rows(paths, places.size());
  for (const RowId row : rows.ids()) {
    if (rows[row].self.is_zero()) continue;
    start(places[row], "");
    cost(places[row], rows[row].self);
  }
  for (const Edge& edge : collect_edges(paths)) {
    start(places[edge.caller], "");
    start(places[edge.callee], "c");
    text += fmt::format("calls=1 {}\n", places[edge.callee].line);  // a dump does not count calls
    cost(places[edge.caller], edge.amount);
  }
  return text;
}

}  // namespace jeheap::detail
