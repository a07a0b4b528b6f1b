#include "inputs/inputs.hpp"

#include <fmt/ranges.h>

#include <jeheap/diff.hpp>

#include "analysis/latest.hpp"
#include "analysis/merge.hpp"
#include "analysis/series.hpp"
#include "base/files.hpp"
#include "base/perf_map_files.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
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

// Generated code's addresses mean nothing outside their process, so a dump that has a perf map is named before a merge.
Profile ready_to_merge(const Profile& profile, const InputOptions& options) {
  const Metadata& dump = profile.metadata();
  const bool has_map =
      dump.pid && (fs::exists(perf_map_path(*dump.pid), no_throw()) ||
                   fs::exists(perf_map_path(*dump.pid, fs::path(dump.source).parent_path()), no_throw()));
  // The same goes for the paths of a process that has a root of its own.
  return has_map || data_of(profile).view ? named(profile, options) : profile;
}

/// Dumps on their way to their mean, or to the sum of the latest. The options must outlive it.
class Combination {
 public:
  explicit Combination(const InputOptions& options)
      : options_(options), sum_(labels_needed(options)), latest_(options.latest) {}

  void add(const Profile& dump) {
    latest_.add(dump);
    if (options_.latest) return;
    add_first();
    if (sum_.inputs() == 0)
      first_ = ready_to_merge(dump, options_);
    else
      sum_.add(ready_to_merge(dump, options_));
    if (const std::string_view trigger = trigger_of(dump.metadata()); !trigger.empty()) triggers_.emplace(trigger);
  }

  /// The mean of one dump is that dump, and a sum would be a second copy of it.
  Profile finish_or_take_lone(const std::vector<Warning>& omissions) {
    if (!first_ || sum_.inputs() != 0 || data_of(*first_).now.inputs() != 1) return finish(omissions);
    ProfileData lone = data_of(*first_);
    lone.warnings.add_all(omissions, Warnings::no_limit);
    return to_profile(std::move(lone));
  }

  /// Call one of these, once.
  void finish_into(Combination& other) {
    add_first(), other.add_first();
    if (!options_.latest) return other.sum_.add(sum_.divided_by(1));
    for (const Profile& dump : latest_.dumps(other.sum_.warnings())) other.add(dump);
  }

  Profile finish(const std::vector<Warning>& omissions, std::optional<double> divisor = {}) {
    add_first();
    sum_.warnings().add_all(omissions, Warnings::no_limit);
    if (options_.latest) {
      for (const Profile& dump : latest_.dumps(sum_.warnings())) sum_.add(ready_to_merge(dump, options_));
      return sum_.divided_by(divisor.value_or(1));
    }
    if (divisor) return sum_.divided_by(*divisor);
    if (triggers_.contains("exit") && triggers_.size() > 1) sum_.warnings().add("exit_in_mean");
    sum_.set_latest(latest_.total());
    return sum_.mean();
  }

 private:
  void add_first() {
    if (const std::optional<Profile> first = std::exchange(first_, {})) sum_.add(*first);
  }

  const InputOptions& options_;
  std::optional<Profile> first_;  ///< It joins the sum only when another does.
  ProfileSum sum_;
  LatestDumps latest_;
  std::set<std::string> triggers_;
};

DumpSelection::Use passing_over(Series& series) {
  return [&series](const Profile& dump) { SeriesAccess::data(series).pass_over(data_of(dump)); };
}

/// Some inputs, on their way to one profile for each program. The selection and the options must outlive it.
class Programs {
 public:
  Programs(const InputList& inputs, DumpSelection& selection, const InputOptions& options, Series* series = nullptr)
      : options_(options), series_(series) {
    const bool has_directory =
        std::ranges::any_of(inputs, [&](const std::string& one) { return fs::is_directory(one, no_throw()); });
    by_program_ = has_directory || inputs.size() == 1;
    const auto use = [this, one_file = inputs.size() == 1 && !has_directory](const Profile& dump) {
      // A lone input is shown as it is, even if it is a saved sum, unless it turns out to be an archive of several.
      if (one_file && !lone_ && programs_.empty()) return void(lone_ = dump);
      if (const std::optional<Profile> first = std::exchange(lone_, {})) add(*first);
      add(dump);
    };
    selection.read(inputs, use, series != nullptr ? passing_over(*series) : nullptr);
  }

  /// Call it once the selection has finished. They are largest first, and not yet named.
  std::vector<Profile> finish(const std::vector<Warning>& omissions) {
    if (lone_) return {*lone_};
    // Beside one program's, a dump with no memory map is presumably that program's too.
    if (programs_.size() == 2) {
      if (const auto unknown = programs_.extract(program_name({})))
        unknown.mapped().finish_into(programs_.begin()->second);
    }
    std::vector<Profile> all;
    for (auto& [name, program] : std::exchange(programs_, {})) all.push_back(program.finish_or_take_lone(omissions));
    std::ranges::stable_sort(all, std::greater(),
                             [](const Profile& one) { return one.has(Metric::inuse_space) ? one.total().value : 0; });
    return all;
  }

 private:
  void add(const Profile& dump) {
    programs_.try_emplace(by_program_ ? program_of(dump) : "", options_).first->second.add(dump);
    if (series_ != nullptr) series_->add(named(dump, options_));
  }

  const InputOptions& options_;
  Series* series_;
  bool by_program_ = false;
  std::optional<Profile> lone_;
  std::map<std::string, Combination> programs_;
};

/// The preferred program if it is there, or else the first.
Profile one_of(const std::vector<Profile>& programs, const std::string& preferred) {
  if (programs.size() == 1) return programs[0];
  const auto found = std::ranges::find(programs, preferred, program_of);
  ProfileData chosen = data_of(found == programs.end() ? programs[0] : *found);
  const auto names = transformed(programs, [](const Profile& one) { return program_name(data_of(one).known_name()); });
  chosen.warnings.add_always("one_program_shown", {{"count", programs.size()},
                                                   {"programs", fmt::format("{}", fmt::join(names, ", "))},
                                                   {"program", program_name(chosen.known_name())}});
  return to_profile(std::move(chosen));
}

}  // namespace

std::vector<Profile> read_programs(const InputList& inputs, const InputOptions& options) {
  DumpSelection selection(options);
  Programs means(inputs, selection, options);
  return transformed(means.finish(selection.finish()[0]), [&](const Profile& one) { return named(one, options); });
}

Profile read_subject(const InputList& inputs, const InputOptions& options, Series* series) {
  // Both are read before either is named, and in order, since a URL gives the heap as it is at that moment.
  DumpSelection selection(options);
  std::optional<Programs> base;
  if (!options.base.empty()) base.emplace(InputList{options.base}, selection, options);
  if (series != nullptr) SeriesAccess::data(*series).has_all_programs = options.program.empty();
  Programs subject(inputs, selection, options, series);
  const auto omissions = selection.finish();
  // A folder that was not read bears on the verdict.
  if (series != nullptr) SeriesAccess::data(*series).warnings.add_all(omissions.back(), Warnings::no_limit);
  // A large lone dump would otherwise be held a second time, for call paths that no trend will ask for.
  if (series != nullptr && !series->has_trend()) {
    for (auto& [key, process] : SeriesAccess::data(*series).processes) process.whole_dumps.clear();
  }
  const std::vector<Profile> earlier = base ? base->finish(omissions.front()) : std::vector<Profile>();
  const std::vector<Profile> later = subject.finish(omissions.back());
  Profile after = named(one_of(later, earlier.size() == 1 ? program_of(earlier[0]) : ""), options);
  if (earlier.empty()) return after;
  return diff(named(one_of(earlier, program_of(after)), options, options.base_binaries), after,
              {.normalize = options.normalize, .keep_labels = labels_needed(options).keep_labels});
}

Profile read_merged(const InputList& inputs, const InputOptions& options, std::optional<double> divisor) {
  DumpSelection selection(options);
  Combination all(options);
  selection.read(inputs, [&](const Profile& dump) { all.add(dump); });
  const Profile merged = all.finish(selection.finish()[0], divisor);
  // A slip in a key would otherwise show only when the merge is read, and the dumps may be gone by then.
  for (const std::string& key : options.merge.keep_labels) {
    const Query by_key{.by = GroupBy::label, .label_key = key};
    const LabelSelection labels(data_of(merged), by_key);
    for (const Warning& warning : labels.warnings) {
      if (has_code(warning, "label_missing")) throw Error(ErrorCode::invalid_argument, warning.message);
    }
  }
  return named(merged, options);
}

Series read_series(const InputList& inputs, const InputOptions& options) {
  DumpSelection selection(options);
  Series series(options.query);
  SeriesAccess::data(series).has_all_programs = options.program.empty();
  selection.read(inputs, [&](const Profile& dump) { series.add(named(dump, options)); }, passing_over(series));
  SeriesAccess::data(series).warnings.add_all(selection.finish()[0], Warnings::no_limit);
  return series;
}

}  // namespace jeheap::detail
