#pragma once

#include <functional>
#include <string>
#include <vector>

#include "arguments.hpp"
#include "terminal.hpp"

namespace jeheap::tool {

/// The file name of the profile's program, or a phrase that says that it is unknown.
std::string program_name(const Profile& profile);

/// Throws `Error` if they are one file.
void refuse_to_overwrite(const std::filesystem::path& input, const std::string& output);

/// The same for the kinds of file that a command reads without being given them: programs and perf maps, and for a log
/// the dumps beside it.
void refuse_to_replace_evidence(const std::string& output, bool dumps_too);

/// Turns a command's inputs into named profiles, and shows progress while it lives.
class Inputs {
 public:
  explicit Inputs(const Arguments& arguments);

  /// Hands over each profile as it was read. Returns warnings about inputs that were left out.
  std::vector<std::string> for_each(const std::vector<std::string>& inputs,
                                    const std::function<void(const Profile&)>& use);
  Merger merged(const std::vector<std::string>& inputs);
  Profile named(const Profile& profile, const std::vector<std::filesystem::path>& binaries = {});

  AllocationLog log(bool keep_objects);

  /// What the command is about, named: the one input or the mean of several, less the base if there is one. Several
  /// inputs are also added to `series`. Of a directory with several programs' dumps, it is the largest program.
  Profile subject(Series* series = nullptr);
  /// The same for each of those programs, largest first, and with no base.
  std::vector<Profile> each_program();

 private:
  std::vector<Profile> means(const std::vector<std::string>& inputs, Series* series = nullptr);
  static Profile one_of(const std::vector<Profile>& programs, const std::string& preferred);
  Profile ready_to_merge(const Profile& profile);

  const Arguments& arguments_;
  Progress progress_;
  Symbolizer symbolizer_;
};

}  // namespace jeheap::tool
