#pragma once

#include <filesystem>
#include <functional>
#include <jeheap/io.hpp>
#include <jeheap/merge.hpp>
#include <jeheap/trend.hpp>
#include <optional>
#include <string>
#include <vector>

// From a command line's inputs to the profile that a report is about, exactly as the tool does it. An input is a file,
// a directory, `-`, or whatever `InputOptions::fetch` knows. Each call throws `Error` if no input is left to use, and
// puts a warning on its result for those that it left out.
namespace jeheap {
inline namespace v1 {

/// How to read inputs, and which to use.
struct InputOptions {
  LoadOptions load = {};  ///< For each file.
  /// How many files to parse at once. Above 1, threads run for the length of the call.
  unsigned threads = 1;
  /// Leave out inputs that cannot be read, instead of throwing.
  bool skip_unreadable = false;
  /// Take only the dumps of the program with this file name or path.
  std::string program = {};
  /// What the result will be asked. Dumps that its labels rule out, as those of other processes, are left out of means
  /// and series, and the labels that it uses are kept. Its other filters are not applied here, except to a series.
  Query query = {};
  /// Which other labels of whole dumps a mean keeps.
  MergeOptions merge = [] {
    MergeOptions options;
    options.max_samples_by_process = 0;
    return options;
  }();

  /// For `load_subject`: an input to subtract.
  std::string base = {};
  std::vector<std::filesystem::path> base_binaries = {};  ///< Binaries for that side only.
  bool normalize = false;                                 ///< As in `DiffOptions`.

  /// Names frames, usually by calling `Symbolizer::symbolize` with the same arguments.
  std::function<Profile(const Profile&, const std::vector<std::filesystem::path>& binaries)> symbolize = {};
  /// Is offered each input first, and returns nothing for those that are files. The tool reads URLs with it.
  std::function<std::optional<Profile>(const std::string& input)> fetch = {};
  /// Sees each profile as it was read. What it throws ends the call.
  std::function<void(const Profile&)> on_read = {};
  /// As in `BatchOptions`.
  std::function<void(std::size_t done, std::size_t total)> on_progress = {};

  /// Instead of the mean, take the service as it last was: the sum of each process's latest dump, without the processes
  /// that had long ended. A series ignores it.
  bool latest = false;
  /// As in `BatchOptions`.
  Unpacker unpack = {};
};

/// A lone file as it is, and otherwise the mean. If an input is a directory, there is one for each program, largest
/// first.
JEHEAP_API std::vector<Profile> load_programs(const std::vector<std::string>& inputs, const InputOptions& options = {});

/// The largest of those, less `options.base` if that is set. Several inputs are also added to `series`.
JEHEAP_API Profile load_subject(const std::vector<std::string>& inputs, const InputOptions& options = {},
                                Series* series = nullptr);

/// The sum of all inputs over `divisor`, or with none their mean, whatever their programs.
JEHEAP_API Profile load_merged(const std::vector<std::string>& inputs, const InputOptions& options = {},
                               std::optional<double> divisor = {});

/// Each dump, named, in a series with `options.query`.
JEHEAP_API Series load_series(const std::vector<std::string>& inputs, const InputOptions& options = {});

}  // namespace v1
}  // namespace jeheap
