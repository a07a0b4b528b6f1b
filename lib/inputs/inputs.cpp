#include "inputs/inputs.hpp"

#include <fmt/format.h>

#include <jeheap/diff.hpp>

#include "analysis/merge.hpp"
#include "analysis/series.hpp"
#include "base/perf_map_files.hpp"
#include "base/text.hpp"
#include "inputs/selected_dumps.hpp"

namespace jeheap::detail {
namespace {

namespace fs = std::filesystem;

Profile named(const Profile& profile, const InputOptions& options, const std::vector<fs::path>& binaries = {}) {
  return options.symbolize ? options.symbolize(profile, binaries) : profile;
}

std::string program_of(const Profile& profile) { return program_name(profile.program()); }

/// The labels of whole dumps that must outlive a merge or a diff.
MergeOptions labels_needed(const InputOptions& options) {
  MergeOptions merge = options.merge;
  if (const std::string_view key = grouping_key(options.query); !key.empty()) merge.keep_labels.emplace_back(key);
  for (const auto& [key, value] : options.query.labels) merge.keep_labels.push_back(key);
  return merge;
}

/// Dumps on their way to one mean.
class Mean {
 public:
  explicit Mean(const InputOptions& options) : sum(labels_needed(options)), options_(options) {}

  void add(const Profile& dump) {
    sum.add(has_perf_map(dump.metadata()) ? named(dump, options_) : dump);
    for (const LabelText& label : dump_labels(data_of(dump))) {
      if (label.key == "trigger") triggers_.insert(label.value);
      if (label.key == grouping_key(options_.query)) row_values_.insert(label.value);
    }
  }

  /// With warnings where a reader would take the mean for something else.
  Profile finish() {
    if (triggers_.contains("exit") && triggers_.size() > 1) sum.warnings().add("exit_in_mean");
    // A report sees this of processes by itself, but cannot tell which other labels were of whole dumps.
    if (const std::string_view key = grouping_key(options_.query); key != process_key && row_values_.size() > 1)
      sum.warnings().add("share_of_mean", {{"key", key}, {"count", sum.inputs()}});
    return sum.mean();
  }

  ProfileSum sum;

 private:
  // Generated code's addresses mean nothing outside their process, so such a dump is named before it is merged.
  static bool has_perf_map(const Metadata& dump) {
    std::error_code absent;
    return dump.pid && (fs::exists(perf_map_path(*dump.pid), absent) ||
                        fs::exists(perf_map_path(*dump.pid, fs::path(dump.source).parent_path()), absent));
  }

  const InputOptions& options_;
  std::set<std::string> triggers_;
  std::set<std::string> row_values_;
};

/// Not yet named, and largest first.
std::vector<Profile> mean_of_each_program(const InputList& inputs, const InputOptions& options, Series* series) {
  std::vector<Profile> means;
  std::error_code absent;
  const bool by_program =
      std::ranges::any_of(inputs, [&](const std::string& one) { return fs::is_directory(one, absent); });
  if (inputs.size() == 1 && !by_program) {
    // A lone input is shown as it is, even if it is a saved sum.
    for_each_selected(inputs, options, [&](const Profile& profile) { means.push_back(profile); });
    return means;
  }
  std::map<std::string, Mean> programs;
  const std::vector<Warning> omissions = for_each_selected(inputs, options, [&](const Profile& dump) {
    programs.try_emplace(by_program ? program_of(dump) : "", options).first->second.add(dump);
    if (series != nullptr) series->add(named(dump, options));
  });
  // Beside one program's, a dump with no memory map is presumably that program's too.
  if (programs.size() == 2) {
    if (const auto unknown = programs.extract(program_name({})))
      programs.begin()->second.sum.add(unknown.mapped().sum.divided_by(1));
  }
  for (auto& [name, mean] : programs) {
    mean.sum.warnings().add_all(omissions, Warnings::no_limit);
    means.push_back(mean.finish());
  }
  std::ranges::stable_sort(means, std::greater(),
                           [](const Profile& one) { return one.has(Metric::inuse_space) ? one.total().value : 0; });
  return means;
}

/// The preferred program if it is there, or else the first.
Profile one_of(const std::vector<Profile>& programs, const std::string& preferred) {
  if (programs.size() == 1) return programs[0];
  const auto found = std::ranges::find(programs, preferred, program_of);
  ProfileData chosen = data_of(found == programs.end() ? programs[0] : *found);
  std::vector<std::string> names(programs.size());
  std::ranges::transform(programs, names.begin(), program_of);
  chosen.warnings.add(make_warning("one_program_shown", {{"count", programs.size()},
                                                         {"programs", fmt::format("{}", fmt::join(names, ", "))},
                                                         {"program", program_name(chosen.program())}}),
                      Warnings::no_limit);
  return to_profile(std::move(chosen));
}

}  // namespace

std::vector<Profile> read_programs(const InputList& inputs, const InputOptions& options) {
  std::vector<Profile> programs = mean_of_each_program(inputs, options, nullptr);
  for (Profile& program : programs) program = named(program, options);
  return programs;
}

Profile read_subject(const InputList& inputs, const InputOptions& options, Series* series) {
  // Both are read before either is named, and in order, since a URL gives the heap as it is at that moment.
  std::vector<Profile> earlier;
  if (!options.base.empty()) earlier = mean_of_each_program({options.base}, options, nullptr);
  const std::vector<Profile> later = mean_of_each_program(inputs, options, series);
  Profile after = named(one_of(later, earlier.size() == 1 ? program_of(earlier[0]) : ""), options);
  if (earlier.empty()) return after;
  return diff(named(one_of(earlier, program_of(after)), options, options.base_binaries), after,
              {.normalize = options.normalize, .keep_labels = labels_needed(options).keep_labels});
}

Profile read_merged(const InputList& inputs, const InputOptions& options, std::optional<double> divisor) {
  Mean mean(options);
  const std::vector<Warning> omissions =
      for_each_selected(inputs, options, [&](const Profile& dump) { mean.add(dump); });
  mean.sum.warnings().add_all(omissions, Warnings::no_limit);
  return named(divisor ? mean.sum.divided_by(*divisor) : mean.sum.mean(), options);
}

Series read_series(const InputList& inputs, const InputOptions& options) {
  Series series(options.query);
  const std::vector<Warning> omissions =
      for_each_selected(inputs, options, [&](const Profile& dump) { series.add(named(dump, options)); });
  SeriesAccess::data(series).warnings.add_all(omissions, Warnings::no_limit);
  return series;
}

}  // namespace jeheap::detail
