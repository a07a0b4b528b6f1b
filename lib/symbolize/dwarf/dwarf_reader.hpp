#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "symbolize/answers.hpp"
#include "symbolize/dwarf/line_table.hpp"
#include "symbolize/dwarf/split_units.hpp"
#include "symbolize/dwarf/unit_list.hpp"
#include "symbolize/dwarf/variable_members.hpp"

namespace jeheap::detail {

/// Looks up batches of addresses in one file's DWARF. Each unit that holds any of them is walked once. Of the
/// entries, the line tables and the strings, which are most of the DWARF, only a few MiB are in memory at a time.
class DwarfReader {
 public:
  struct CallCount {
    std::size_t checked = 0;  ///< Addresses in functions that list all of their calls.
    std::size_t matched = 0;
    bool exhaustive = true;  ///< Clang makes the same claim as GCC, but leaves out indirect calls and library calls.
  };

  /// `alternate` is the file that dwz moved shared entries to, or null. `reads_ahead` is as in `PagedSection`.
  DwarfReader(const ElfPtr& file, const ElfPtr& alternate, SplitUnits::Places places, bool reads_ahead);

  /// For each of the sorted addresses its frames, innermost first, with their strings in `answers`. The outermost may
  /// lack a name. If `calls` is given, the addresses are checked as lying just inside calls.
  std::vector<std::vector<RawFrame>> lookup(std::span<const std::uint64_t> addresses, Answers& answers,
                                            CallCount* calls = nullptr);

  VariableMembers members_of(std::span<const std::uint64_t> addresses);

  /// What has been found missing or damaged so far, or nothing.
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  class Batch;

  Unpacker source_;
  PagedSection entries_;
  PagedSection lines_;
  PagedSection strings_;
  std::unique_ptr<Unpacker> alternate_source_;
  DwarfImage::Sections sections_;
  std::unique_ptr<DwarfImage> alternate_;
  DwarfImage image_;
  UnitList units_;
  SplitUnits split_units_;
  std::string problem_;
};

}  // namespace jeheap::detail
