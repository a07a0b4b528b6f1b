#pragma once

#include <functional>
#include <string>
#include <vector>

#include "arguments.hpp"
#include "terminal.hpp"

namespace jeheap::tool {

/// Turns a command's inputs into named profiles, and shows progress while it lives.
class Inputs {
 public:
  explicit Inputs(const Arguments& arguments);

  /// Hands over each profile as it was read. Returns warnings about inputs that were left out.
  std::vector<std::string> for_each(const std::vector<std::string>& inputs,
                                    const std::function<void(const Profile&)>& use);
  Merger merged(const std::vector<std::string>& inputs, Series* series = nullptr);
  Profile named(const Profile& profile, const std::vector<std::filesystem::path>& binaries = {});

  /// What the command is about, named: the one input or the mean of several, less the base if there is one. Several
  /// inputs are also added to `series`.
  Profile subject(Series* series = nullptr);

 private:
  Profile mean(const std::vector<std::string>& inputs, Series* series);

  const Arguments& arguments_;
  Progress progress_;
  Symbolizer symbolizer_;
};

}  // namespace jeheap::tool
