#include <fmt/ranges.h>

#include <cmath>
#include <utility>

#include "base/option_names.hpp"
#include "inspect/inspection.hpp"
#include "inspect/inspection_phrases.hpp"
#include "report/row_text.hpp"
#include "report/table.hpp"

namespace jeheap::detail {
namespace {

constexpr std::uint64_t mebibyte = 1U << 20U;
constexpr std::size_t rows_of_small_tables = 5;

std::string bytes_text(std::uint64_t bytes) { return format_bytes(static_cast<double>(bytes)); }

std::string count_text(std::uint64_t count) {
  return count < 1'000'000 ? format_count(static_cast<double>(count))
                           : fmt::format("{:.1f} million", static_cast<double>(count) / 1e6);
}

std::string objects_text(std::uint64_t count) { return count_text(count) + (count == 1 ? " object" : " objects"); }

bool pins_much(const Holder& holder) { return holder.pinned > std::max(mebibyte, holder.bytes); }

class HolderTable {
 public:
  explicit HolderTable(const TextOptions& options)
      : options_(options), table_({{"change", false, 0, true}, {"size"}, {"held by"}}, options) {}

  void add_lost(const Holder& lost) {
    std::vector<std::string> lines;
    for (const ObjectGroup& part : lost.parts) {
      if (part.bytes < lost.bytes / 100) continue;
      lines.push_back(
          fmt::format("{} {}: {}", bytes_text(part.bytes), describe_way_of_loss(part), describe_objects(part)));
      add_site_lines(part, "  ", lines);
    }
    add_row(lost, {"nothing: lost", Style::rise}, std::move(lines));
  }

  void add(const Holder& holder) {
    constexpr std::size_t room_for_figures = 26;
    const bool is_one_part = !holder.parts.empty() && holder.parts[0].bytes > holder.bytes - holder.bytes / 20;
    std::string name = is_one_part ? holder.parts[0].name : holder.name;
    if (holder.kind != HolderKind::mapping) name += fmt::format(" ({})", describe(holder.kind));
    std::vector<std::string> lines;
    for (const ObjectGroup& part : holder.parts) {
      const std::string path = describe_path(part);
      if (part.bytes < holder.bytes / 20) break;
      if (!is_one_part)
        lines.push_back(fmt::format("{} {} {}", bytes_text(part.bytes), part.name, path));
      else if (options_.width == 0 || display_width(name + path) + room_for_figures < options_.width)
        name += ' ' + path;
      else
        lines.push_back(path);
      add_site_lines(part, is_one_part ? "" : "  ", lines);
    }
    add_row(holder, {std::move(name)}, std::move(lines));
  }

  [[nodiscard]] std::string render() const { return table_.render(); }

 private:
  void add_row(const Holder& holder, TextTable::Cell name, std::vector<std::string> lines) {
    if (pins_much(holder)) lines.push_back(describe_pinning(holder));
    const auto change = static_cast<double>(holder.change.value_or(0));
    table_.add_row(
        {{holder.change ? format_change(change, Metric::inuse_space) : "", change > 0 ? Style::rise : Style::dim},
         {bytes_text(holder.bytes), Style::bold},
         std::move(name)},
        {}, std::move(lines));
  }

  const TextOptions& options_;
  TextTable table_;
};

std::string describe_loss(const Inspection& inspection) {
  const Holder& lost = inspection.lost;
  if (lost.objects == 0) return "Nothing was found to be lost.";
  const auto amount = [&](std::uint64_t bytes) {
    const double percent = std::floor(100 * static_cast<double>(bytes) / static_cast<double>(inspection.bytes));
    return percent >= 1 ? fmt::format("{:.0f}%", percent) : bytes_text(bytes);
  };
  const Warning* const doubt = find_warning(inspection.warning_details, "lost_in_doubt");
  if (doubt == nullptr) return fmt::format("At least {} is lost.", amount(lost.bytes));
  const auto in_doubt = static_cast<std::uint64_t>(std::get<double>(doubt->fields.at("bytes")));
  if (in_doubt >= lost.bytes) return amount(in_doubt) + " is lost, unless tagged pointers hold it.";
  return fmt::format("At least {} is lost, and another {} unless tagged pointers hold it.",
                     amount(lost.bytes - in_doubt), amount(in_doubt));
}

std::string holders_text(const Inspection& inspection, const TextOptions& options, std::size_t limit) {
  std::string text = inspection.lost.change ? paragraph(describe_change_since_base(inspection), options) : "";
  HolderTable table(options);
  std::size_t shown = 0;
  Holder rest;
  std::size_t rest_count = 0;
  for (const Holder* holder : holders_by_concern(inspection)) {
    const bool matters = holder->bytes >= inspection.bytes / 1000 ||
                         std::cmp_greater(std::abs(holder->change.value_or(0)), inspection.bytes / 1000);
    if (holder == &inspection.lost) {
      if (holder->objects != 0 || holder->change.value_or(0) != 0) table.add_lost(*holder);
    } else if (limit == 0 || (shown < limit && matters) || pins_much(*holder)) {
      table.add(*holder), ++shown;
    } else {
      rest.bytes += holder->bytes, ++rest_count;
    }
  }
  text += table.render();
  if (rest_count == 0) return text;
  return text + paragraph(fmt::format("… and {} with {}; {} 0 shows all.", plural(rest_count, "more holder"),
                                      bytes_text(rest.bytes), option("Query::limit")),
                          options, Style::dim);
}

std::string types_text(const Inspection& inspection, const TextOptions& options) {
  TextTable table({{"size"}, {"objects"}, {"type"}}, options);
  std::uint64_t covered = 0;
  for (std::size_t i = 0; i < inspection.types.size(); ++i) {
    const Inspection::Type& type = inspection.types[i];
    covered += type.bytes;
    if (i < rows_of_small_tables)
      table.add_row({{bytes_text(type.bytes), Style::bold}, {count_text(type.objects)}, {type.name}});
  }
  if (covered < inspection.bytes / 100) return {};
  return '\n' +
         paragraph(fmt::format("C++ objects with vtables have {}% of the bytes.", 100 * covered / inspection.bytes),
                   options) +
         table.render();
}

std::string free_space_text(const Inspection& inspection, const TextOptions& options) {
  std::uint64_t free = 0;
  for (const Inspection::SizeClass& one : inspection.size_classes) free += one.free;
  if (free < std::max(mebibyte, inspection.bytes / 20)) return {};
  TextTable table({{"free"}, {"in use"}, {"objects of"}, {"pinned most by"}}, options);
  for (const Inspection::SizeClass& one :
       std::span(inspection.size_classes).first(std::min(inspection.size_classes.size(), rows_of_small_tables))) {
    if (one.free >= free / 20)
      table.add_row({{bytes_text(one.free), Style::bold},
                     {bytes_text(one.used)},
                     {bytes_text(one.size)},
                     {one.pinned_by.empty() ? "no holder" : one.pinned_by}});
  }
  return '\n' +
         paragraph(fmt::format("Another {} is free, in pages that small objects keep in use.", bytes_text(free)),
                   options) +
         table.render();
}

}  // namespace

std::string describe_objects(const ObjectGroup& group) {
  const std::uint64_t rest = group.objects - group.path.size();
  const std::string kind = group.common_type.empty() ? "of " + bytes_text(group.common_size) : group.common_type;
  if (group.common_objects == rest) return objects_text(rest) + (group.common_type.empty() ? " " : ": ") + kind;
  return objects_text(rest) + (group.common_objects > rest / 2
                                   ? ", mostly " + kind
                                   : fmt::format(", among them {} {}", count_text(group.common_objects), kind));
}

std::string describe_path(const ObjectGroup& group) {
  constexpr std::uint64_t least_table = 32;
  std::vector<std::string> steps;
  steps.reserve(group.path.size() + 1);
  for (const ObjectGroup::Step& step : group.path)
    steps.push_back(bytes_text(step.bytes) + (step.pointers >= least_table ? " table"
                                              : step.bytes == group.bytes  ? " object"
                                                                           : ""));
  if (group.objects > group.path.size()) steps.push_back(describe_objects(group));
  return fmt::format("→ {}", fmt::join(steps, " → "));
}

void add_site_lines(const ObjectGroup& group, std::string_view indent, std::vector<std::string>& lines) {
  constexpr std::size_t most_lines = 3;
  double sampled = 0;
  for (const SiteShare& site : group.sites) sampled += site.bytes.value;
  const auto whole = static_cast<double>(group.bytes);
  // Where the sites may well be all that there are, their shares of the exact bytes are the better estimate.
  const bool are_all = group.sites.size() <= most_lines && sampled >= whole / 2;
  for (std::size_t i = 0; i < std::min(group.sites.size(), most_lines) && group.sites[i].bytes.value >= sampled / 10;
       ++i) {
    const SiteShare& site = group.sites[i];
    const double bytes = site.bytes.value * (are_all ? whole / sampled : std::min(1.0, whole / sampled));
    const bool is_all = are_all && group.sites.size() == 1;
    lines.push_back(std::string(trim_right(fmt::format("{}{}allocated in {}  {}", indent,
                                                       is_all ? "" : fmt::format("about {} ", format_bytes(bytes)),
                                                       site.name, source_line(site)))));
  }
}

std::string_view describe_way_of_loss(const ObjectGroup& group) {
  return group.name == "direct"     ? "that nothing points to"
         : group.name == "indirect" ? "reached only from those"
                                    : "in cycles";
}

std::string_view describe(HolderKind kind) {
  constexpr std::array kinds = {"global", "stack", "thread-local", "mapping"};
  return kinds.at(index_of(kind));
}

std::string describe_pinning(const Holder& holder) {
  return pins_much(holder) ? fmt::format("It pins {} of nearly empty pages.", bytes_text(holder.pinned)) : "";
}

std::vector<const Holder*> holders_by_concern(const Inspection& inspection) {
  std::vector<const Holder*> rows = {&inspection.lost};
  for (const Holder& holder : inspection.holders) rows.push_back(&holder);
  std::ranges::stable_sort(rows, std::greater(),
                           [](const Holder* one) { return std::pair(one->change.value_or(0), one->bytes); });
  return rows;
}

std::string describe_change_since_base(const Inspection& inspection) {
  const std::vector<const Holder*> rows = holders_by_concern(inspection);
  double sum = 0;
  for (const Holder* one : rows) sum += static_cast<double>(one->change.value_or(0));
  const std::string most = rows[0] == &inspection.lost ? "What is lost" : rows[0]->name;
  return fmt::format("Since the base, the heap changed by {}. {}", format_change(sum, Metric::inuse_space),
                     rows[0]->change > 0 ? most + " grew most." : "No holder grew.");
}

std::string inspection_headline(const Inspection& inspection) {
  return fmt::format("{} in {}. {}", bytes_text(inspection.bytes), objects_text(inspection.objects),
                     describe_loss(inspection));
}

std::string inspection_remarks(const Inspection& inspection) {
  std::string remarks =
      "What is lost is a lower bound, since any stale copy of a pointer counts as one. But an object is wrongly "
      "called lost if its only pointer is encoded";
  remarks += find_warning(inspection.warning_details, "lost_in_doubt") != nullptr
                 ? ", or is tagged and points deep into it."
                 : ".";
  if (inspection.sites.empty())
    remarks += " Where objects were allocated is known only from samples, which take prof:true in MALLOC_CONF.";
  if (inspection.paused_seconds > 0)
    remarks += fmt::format(" It was stopped for {:.0f} ms.", std::ceil(1000 * inspection.paused_seconds));
  return remarks;
}

std::string inspection_text(const Inspection& inspection, const TextOptions& options, std::size_t limit) {
  return paragraph(inspection_headline(inspection), options, Style::bold) + holders_text(inspection, options, limit) +
         types_text(inspection, options) + free_space_text(inspection, options) + '\n' +
         paragraph(inspection_remarks(inspection), options, Style::dim);
}

}  // namespace jeheap::detail
