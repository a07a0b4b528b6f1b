#pragma once

#include <filesystem>
#include <jeheap/leak_check.hpp>
#include <optional>
#include <set>
#include <string>

namespace jeheap::detail {

/// What the environment says about the check around each test.
struct TestSettings {
  /// Also adds the suppressions that it names to the options. Throws `Error` if a variable is wrong.
  static TestSettings read(LeakCheckOptions& options);

  bool is_off = false;
  bool only_reports = false;
  std::optional<bool> only_lost;  ///< If it is not set, the program's choice stands.
  bool searches_completely = false;
  std::filesystem::path suppressions_to_write;
};

/// Adds the patterns that the file lacks. Several test programs may do so at once. Throws `Error`.
void add_to_suppressions_file(const std::filesystem::path& path, std::set<std::string> patterns);

}  // namespace jeheap::detail
