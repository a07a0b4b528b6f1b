#include <algorithm>
#include <cmath>
#include <jeheap/annotate.hpp>
#include <map>
#include <set>
#include <tuple>

#include "analysis/rollup.hpp"
#include "annotate/annotate.hpp"
#include "annotate/routines.hpp"
#include "annotate/source_files.hpp"
#include "base/fail.hpp"
#include "base/transformed.hpp"

namespace jeheap::detail {

namespace {

constexpr unsigned context_lines = 3;

Table<SiteId, bool> matching_sites(View& view, const NamePredicate& wanted) {
  NumberMap<bool> known;
  Table<SiteId, bool> matches;
  for (const SiteId site : view.sites().all().ids()) {
    const RowId function = view.function_row(site);
    matches.add(known.find_or_make(index_of(function), [&] { return !wanted || wanted(view.name(function)); }));
  }
  return matches;
}

// Adds up the matching frames under the keys that `key_of` gives them. `is_self` says if a frame is the one charged.
template <typename Key, typename KeyOf, typename IsSelf>
std::map<Key, RowSums> sum_by(View& view, Metric metric, const Table<SiteId, bool>& matches, KeyOf key_of,
                              IsSelf is_self) {
  // Row 0 is charged with the stacks whose own frame does not match.
  std::map<Key, RowId> rows;
  SelfAndCumulative<RowId> sums;
  std::vector<SiteId> frames;
  std::vector<RowId> path;
  for_each_stack(view, metric, [&](StackId stack, const Amount& amount) {
    if (!view.frames(stack, frames)) return;
    path.clear();
    for (const SiteId site : frames) {
      if (!matches[site]) continue;
      if (path.empty() && !is_self(site, frames[0])) path.emplace_back();
      path.push_back(rows.try_emplace(key_of(site), static_cast<RowId>(rows.size() + 1)).first->second);
    }
    sums.add(path, amount);
  });
  std::map<Key, RowSums> by_key;
  for (const auto& [key, row] : rows) by_key[key] = sums.rows[row];
  return by_key;
}

[[noreturn]] void fail_unmatched(const Warnings& warnings) {
  fail(ErrorCode::invalid_argument, "no function that holds memory matches. {} lists the names.{}",
       option("top with Query::cumulative"),
       warnings.messages().empty() ? "" : " Note that " + warnings.messages().back());
}

// A function that was inlined may have lines in several files.
using FunctionKey = std::pair<RowId, StringId>;

void add_lines(AnnotatedFunction& function, const std::map<unsigned, RowSums>& sums,
               const std::vector<std::string>& source, const Estimator& estimator) {
  std::set<unsigned> shown;
  for (const auto& [number, sum] : sums) {
    shown.insert(number);
    const auto last = static_cast<unsigned>(std::min<std::size_t>(source.size(), std::size_t{number} + context_lines));
    for (unsigned near = number > context_lines ? number - context_lines : 1; number != 0 && near <= last; ++near)
      shown.insert(near);
  }
  for (const unsigned number : shown) {
    AnnotatedLine& line = function.lines.emplace_back();
    line.number = number;
    if (number != 0 && number <= source.size()) line.text = source[number - 1];
    if (const auto found = sums.find(number); found != sums.end()) {
      line.self = estimator.net(found->second.self);
      line.cumulative = estimator.net(found->second.cumulative);
    }
  }
}

void check_source(const AnnotatedFunction& function, const SourceFiles& files, std::size_t line_count,
                  std::optional<Time> dumped, Warnings& warnings) {
  const std::filesystem::path path = files.local_path(function.file);
  if (function.file.empty()) {
    warnings.add("no_lines", {{"function", function.name}});
  } else if (line_count == 0) {
    warnings.add("source_unreadable", {{"file", path.native()}});
  } else if (function.lines.back().number > line_count ||
             (path == function.file && dumped && modification_time(open_regular(path).get()) > dumped)) {
    warnings.add("source_changed", {{"file", path.native()}});
  }
}

}  // namespace

SourceListing list_source(const Profile& profile, const AnnotateOptions& options) {
  const ProfileData& data = data_of(profile);
  const Metric metric = options.query.metric;
  View view(data, options.query);
  SourceListing listing{metric, {}, {}};
  Warnings warnings = warnings_for(view, Rollup(view, metric));
  const Table<SiteId, bool> matches = matching_sites(view, options.function);
  const auto function_of = [&](SiteId site) {
    return FunctionKey(view.function_row(site),
                       view.sites()[site].frame != nullptr ? view.sites()[site].frame->file : StringId{});
  };
  const auto line_of = [&](SiteId site) {
    return std::pair(function_of(site), view.sites()[site].frame != nullptr ? view.sites()[site].frame->line : 0);
  };
  std::map<FunctionKey, std::map<unsigned, RowSums>> lines;
  for (const auto& [key, sum] :
       sum_by<std::pair<FunctionKey, unsigned>>(view, metric, matches, line_of, std::equal_to()))
    lines[key.first][key.second] = sum;
  const auto by_function = sum_by<FunctionKey>(view, metric, matches, function_of, std::equal_to());
  if (by_function.empty()) fail_unmatched(warnings);

  std::vector<std::pair<FunctionKey, RowSums>> ranked(by_function.begin(), by_function.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& one) {
    return std::pair(std::abs(one.second.self.net()), std::abs(one.second.cumulative.net()));
  });
  if (const std::size_t cut = apply_limit(ranked, options.query))
    warnings.add("more_rows", {{"count", cut}, {"kind", "functions"}});
  const Estimator estimator(data, metric);
  SourceFiles files(options.source_map);
  for (const auto& [key, sum] : ranked) {
    AnnotatedFunction function{std::string(view.name(key.first)),
                               std::string(data.text(key.second)),
                               estimator.net(sum.self),
                               estimator.net(sum.cumulative),
                               {}};
    const std::vector<std::string>& source = files.lines(function.file);
    add_lines(function, lines[key], source, estimator);
    check_source(function, files, source.size(), data.metadata.time, warnings);
    listing.functions.push_back(std::move(function));
  }
  warnings.copy_to(listing);
  return listing;
}

CallListing list_calls(const Profile& profile, const AnnotateOptions& options) {
  const ProfileData& data = data_of(profile);
  const Metric metric = options.query.metric;
  View view(data, options.query);
  CallListing listing{metric, {}, {}};
  Warnings warnings = warnings_for(view, Rollup(view, metric));
  const Table<SiteId, bool> matches = matching_sites(view, options.function);
  std::map<LocationId, SiteId> described_by;
  const auto location_of = [&](SiteId site) {
    return described_by.try_emplace(view.sites()[site].location, site).first->first;
  };
  const auto same_location = [&](SiteId one, SiteId other) {
    return view.sites()[one].location == view.sites()[other].location;
  };
  const auto bytes = sum_by<LocationId>(view, space_of(metric), matches, location_of, same_location);
  auto objects = sum_by<LocationId>(view, objects_of(metric), matches, location_of, same_location);
  if (bytes.empty()) fail_unmatched(warnings);

  const std::vector<LocationId> locations = transformed(bytes, [](const auto& one) { return one.first; });
  const std::vector<Routine> routines = decode_routines(data, locations, options.symbols, false, warnings);
  std::map<LocationId, const Instruction*> instructions;
  for (const Routine& routine : routines) {
    for (const Instruction& instruction : routine.instructions) {
      for (const LocationId location : instruction.returns) instructions[location] = &instruction;
    }
  }

  const Estimator of_bytes(data, space_of(metric));
  const Estimator of_objects(data, objects_of(metric));
  for (const auto& [id, sum] : bytes) {
    AnnotatedCall& call = listing.calls.emplace_back();
    call.function = view.name(view.function_row(described_by[id]));
    if (const Frame* frame = view.sites()[described_by[id]].frame) {
      call.file = data.text(frame->file);
      call.line = frame->line;
    }
    call.module = data.modules[data.locations[id].module].path;
    call.offset = data.locations[id].offset;
    if (const Instruction* instruction = instructions[id]) {
      call.offset -= instruction->size;
      call.address = instruction->address;
      call.instruction = instruction->text;
    }
    call.bytes = of_bytes.net(sum.self);
    call.cumulative_bytes = of_bytes.net(sum.cumulative);
    call.objects = of_objects.net(objects[id].self);
    call.cumulative_objects = of_objects.net(objects[id].cumulative);
  }
  std::ranges::sort(listing.calls, {}, [&](const AnnotatedCall& call) {
    const bool count = options.order == CallOrder::count;
    const double weight = options.order == CallOrder::offset ? 0 : -1;
    return std::tuple(weight * std::abs((count ? call.objects : call.bytes).value),
                      weight * std::abs((count ? call.cumulative_objects : call.cumulative_bytes).value),
                      std::string_view(call.module), call.offset);
  });
  if (const std::size_t cut = apply_limit(listing.calls, options.query))
    warnings.add("more_rows", {{"count", cut}, {"kind", "calls"}});
  warnings.copy_to(listing);
  return listing;
}

}  // namespace jeheap::detail
