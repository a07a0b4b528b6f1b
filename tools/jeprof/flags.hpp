#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace jeheap::jeprof {

/// jeprof's command line, read as Perl's Getopt::Long reads it: flags anywhere, with one dash or two, in any case, cut
/// to any unique start, and turned off by `no`.
class Flags {
 public:
  /// Throws `Error`.
  explicit Flags(const std::vector<std::string>& words);

  [[nodiscard]] bool has(std::string_view name) const { return values_.contains(name); }
  /// Empty if it was not given.
  [[nodiscard]] std::string value(std::string_view name) const { return has(name) ? values_.find(name)->second : ""; }
  [[nodiscard]] double number(std::string_view name, double otherwise) const;
  /// Which one of these was given, or nothing. Throws `Error` if several were.
  [[nodiscard]] std::string one_of(std::string_view names) const;
  [[nodiscard]] const std::vector<std::string>& operands() const { return operands_; }

 private:
  std::map<std::string, std::string, std::less<>> values_;
  std::vector<std::string> operands_;
};

std::string_view usage();

}  // namespace jeheap::jeprof
