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

// Generated code's addresses mean nothing outside their process, so a dump that has a perf map is named before a merge.
Profile ready_to_merge(const Profile& profile, const InputOptions& options) {
  const Metadata& dump = profile.metadata();
  std::error_code absent;
  const bool has_map = dump.pid && (fs::exists(perf_map_path(*dump.pid), absent) ||
                                    fs::exists(perf_map_path(*dump.pid, fs::path(dump.source).parent_path()), absent));
  return has_map ? named(profile, options) : profile;
}

/// Some inputs, on their way to one mean for each program. The selection and the options must outlive it.
class ProgramMeans {
 public:
  ProgramMeans(const InputList& inputs, DumpSelection& selection, const InputOptions& options,
               Series* series = nullptr) {
    std::error_code absent;
    const bool by_program =
        std::ranges::any_of(inputs, [&](const std::string& one) { return fs::is_directory(one, absent); });
    selection.read(inputs, [&, series, by_program, lone = inputs.size() == 1 && !by_program](const Profile& dump) {
      // A lone input is shown as it is, even if it is a saved sum.
      if (lone) return means_.push_back(dump);
      Program& program =
          programs_.try_emplace(by_program ? program_of(dump) : "", labels_needed(options)).first->second;
      program.sum.add(ready_to_merge(dump, options));
      if (const auto& labels = dump.metadata().labels; labels.contains("trigger"))
        program.triggers.insert(labels.at("trigger"));
      if (series != nullptr) series->add(named(dump, options));
    });
  }

  /// Call it once the selection has finished. They are largest first, and not yet named.
  std::vector<Profile> finish(const std::vector<Warning>& omissions) {
    // Beside one program's, a dump with no memory map is presumably that program's too.
    if (programs_.size() == 2) {
      if (const auto unknown = programs_.extract(program_name({})))
        programs_.begin()->second.sum.add(unknown.mapped().sum.divided_by(1));
    }
    for (auto& [name, program] : std::exchange(programs_, {})) {
      program.sum.warnings().add_all(omissions, Warnings::no_limit);
      if (program.triggers.contains("exit") && program.triggers.size() > 1) program.sum.warnings().add("exit_in_mean");
      means_.push_back(program.sum.mean());
    }
    std::ranges::stable_sort(means_, std::greater(),
                             [](const Profile& one) { return one.has(Metric::inuse_space) ? one.total().value : 0; });
    return std::move(means_);
  }

 private:
  struct Program {
    explicit Program(MergeOptions options) : sum(std::move(options)) {}
    ProfileSum sum;
    std::set<std::string> triggers;
  };

  std::map<std::string, Program> programs_;
  std::vector<Profile> means_;
};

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
  DumpSelection selection(options);
  ProgramMeans means(inputs, selection, options);
  std::vector<Profile> programs = means.finish(selection.finish()[0]);
  for (Profile& program : programs) program = named(program, options);
  return programs;
}

Profile read_subject(const InputList& inputs, const InputOptions& options, Series* series) {
  // Both are read before either is named, and in order, since a URL gives the heap as it is at that moment.
  DumpSelection selection(options);
  std::optional<ProgramMeans> base;
  if (!options.base.empty()) base.emplace(InputList{options.base}, selection, options);
  ProgramMeans subject(inputs, selection, options, series);
  const auto omissions = selection.finish();
  const std::vector<Profile> earlier = base ? base->finish(omissions.front()) : std::vector<Profile>();
  const std::vector<Profile> later = subject.finish(omissions.back());
  Profile after = named(one_of(later, earlier.size() == 1 ? program_of(earlier[0]) : ""), options);
  if (earlier.empty()) return after;
  return diff(named(one_of(earlier, program_of(after)), options, options.base_binaries), after,
              {.normalize = options.normalize, .keep_labels = labels_needed(options).keep_labels});
}

Profile read_merged(const InputList& inputs, const InputOptions& options, std::optional<double> divisor) {
  DumpSelection selection(options);
  ProfileSum sum(labels_needed(options));
  selection.read(inputs, [&](const Profile& dump) { sum.add(ready_to_merge(dump, options)); });
  sum.warnings().add_all(selection.finish()[0], Warnings::no_limit);
  const Profile merged = divisor ? sum.divided_by(*divisor) : sum.mean();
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
  selection.read(inputs, [&](const Profile& dump) { series.add(named(dump, options)); });
  SeriesAccess::data(series).warnings.add_all(selection.finish()[0], Warnings::no_limit);
  return series;
}

}  // namespace jeheap::detail
