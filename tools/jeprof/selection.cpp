#include "jeprof/selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "model/labels.hpp"

namespace jeheap::jeprof {

using namespace detail;

namespace {

// Removes each balanced pair of the two brackets, with what it holds.
std::string without_groups(std::string_view text, char open, char close, std::string_view and_then) {
  std::string result;
  std::vector<std::size_t> starts;
  while (!text.empty()) {
    const char c = text[0];
    text.remove_prefix(1);
    if (c == close && !starts.empty()) {
      result.resize(starts.back());
      starts.pop_back();
      consume(text, and_then);
      continue;
    }
    if (c == open) starts.push_back(result.size());
    result += c;
  }
  return result;
}

}  // namespace

std::string shorten(std::string_view full_name) {
  std::string name = without_groups(without_groups(full_name, '(', ')', " const"), '<', '>', "");
  // A return type goes only if a scope follows it.
  for (std::size_t blank = name.rfind(' '); blank != std::string::npos && blank > 0;
       blank = name.rfind(' ', blank - 1)) {
    std::size_t end = blank + 1;
    while (end < name.size() && (is_alnum(name[end]) || name[end] == '_')) ++end;
    if (end > blank + 1 && name.compare(end, 2, "::") == 0) return name.substr(blank + 1);
  }
  return name;
}

std::string percent(double part, double whole) {
  if (whole != 0) return fmt::format("{:.1f}%", part * 100 / whole);
  return part == 0 ? "nan" : part > 0 ? "+inf" : "-inf";
}

std::vector<std::uint32_t> thread_numbers(const Profile& profile) {
  const ProfileData& data = data_of(profile);
  std::set<std::uint32_t> numbers;
  for (const detail::Sample& sample : data.samples) {
    if (const auto number = thread_number(data, sample.labels)) numbers.insert(*number);
  }
  return {numbers.begin(), numbers.end()};
}

Selection::Selection(const Profile& profile, const Options& options)
    : data_(data_of(profile)), options_(options), space_(data_) {
  const Query query{.thread = options.thread ? std::to_string(*options.thread) : ""};
  const View view(data_, query);
  const Table<StackId, Amount> amounts = amounts_by_stack(view, options.metric);
  Table<StackId, bool> sampled(amounts.size());
  for (const detail::Sample& sample : data_.samples)
    sampled[sample.stack] = sampled[sample.stack] || view.keeps(sample.labels);
  label_locations();
  for (const StackId stack : amounts.ids()) {
    if (!sampled[stack] || (options.drop_negative && amounts[stack].net() < 0)) continue;
    total_ += amounts[stack].net();
    add_stack(view.sites().outside_allocator(stack), amounts[stack]);
  }
}

std::string Selection::address(LocationId location) const {
  return fmt::format("{:016x}", space_.address(location) - 1);
}

void Selection::label_locations() {
  for (const LocationId id : data_.locations.ids()) {
    std::vector<Label> labels;
    for (const detail::Frame& frame : data_.chains[data_.locations[id].chain]) {
      const std::string full_name = printable(data_.text(data_.functions[frame.function].full_name));
      labels.push_back(
          {shorten(full_name), full_name,
           frame.file == StringId{} ? "??:?" : printable(fmt::format("{}:{}", data_.text(frame.file), frame.line))});
    }
    if (labels.empty()) labels.push_back({address(id), address(id), "??:0"});
    const auto any_matches = [&](const NamePredicate& predicate) {
      return predicate && (predicate(address(id)) || std::ranges::any_of(labels, [&](const Label& label) {
                             return predicate(label.name) || predicate(label.place);
                           }));
    };
    const std::string& outermost = labels.back().name;
    verdicts_.add(
        {any_matches(options_.focus), any_matches(options_.ignore),
         (options_.retain && !options_.retain(outermost)) || (options_.exclude && options_.exclude(outermost))});
    labels_.add(std::move(labels));
  }
}

void Selection::add_stack(std::span<const LocationId> locations, const Amount& amount) {
  Stack stack{{locations.begin(), locations.end()}, amount};
  std::erase_if(stack.locations, [&](LocationId id) { return verdicts_[id].dropped; });
  if (stack.locations.empty() && (options_.retain || options_.exclude)) return;
  if (options_.focus && std::ranges::none_of(stack.locations, [&](LocationId id) { return verdicts_[id].focus; }))
    return;
  if (std::ranges::none_of(stack.locations, [&](LocationId id) { return verdicts_[id].ignore; }))
    stacks_.push_back(std::move(stack));
}

std::string Selection::row_name(LocationId location, const Label& label) const {
  std::string function = &label == &labels_[location].back() ? label.name : label.name + " (inline)";
  const bool unnamed = data_.locations[location].chain == ChainId{};
  switch (options_.grain) {
    case Grain::addresses: return fmt::format("{} {} {}", address(location), unnamed ? "??" : function, label.place);
    case Grain::lines: return unnamed ? function : function + ' ' + label.place;
    case Grain::files:
      return unnamed                      ? function
             : label.place.ends_with('?') ? label.place
                                          : label.place.substr(0, label.place.rfind(':'));
    default: return function;
  }
}

Paths Selection::paths() {
  Table<LocationId, std::vector<RowId>> rows(data_.locations.size());
  Paths paths;
  std::vector<RowId> path;
  for (const Stack& stack : stacks_) {
    path.clear();
    for (const LocationId location : stack.locations) {
      for (std::size_t i = rows[location].size(); i < labels_[location].size(); ++i)
        rows[location].push_back(names_.intern(row_name(location, labels_[location][i])));
      path.insert(path.end(), rows[location].begin(), rows[location].end());
    }
    if (path.empty()) path.push_back(names_.intern(unknown_stack));
    paths.add(path, stack.amount);
  }
  return paths;
}

std::string Selection::figure(double value) const {
  if (counts_bytes(options_.metric) && !options_.show_bytes) return fmt::format("{:.1f}", value / (1 << 20));
  return fmt::format("{:.0f}", std::trunc(value) + 0.0);
}

std::string_view Selection::unit() const {
  return !counts_bytes(options_.metric) ? "objects" : options_.show_bytes ? "B" : "MB";
}

}  // namespace jeheap::jeprof
