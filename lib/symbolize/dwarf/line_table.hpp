#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/range.hpp"
#include "symbolize/elf/byte_reader.hpp"

namespace jeheap::detail {

struct LineSections {
  std::string_view lines;
  std::string_view line_strings;
  std::function<std::string_view()> strings;  ///< Few tables need this section, which is large.
};

struct SourceLine {
  std::uint64_t file = 0;  ///< An index for `LineTable::path`.
  std::uint32_t line = 0;
  bool known = false;
};

/// One unit's line table, DWARF 2 to 5, run once for a batch of addresses.
///
/// libdw stores every row and sorts them all together. That costs most of a look-up's memory, and mixes the rows of
/// functions that the linker discarded, which start at address 0, with those of real code.
class LineTable {
 public:
  LineTable(const LineSections& sections, std::uint64_t offset, std::string_view compile_dir);

  /// `addresses` must be sorted. `code` is the unit's ranges, which only save time.
  [[nodiscard]] std::vector<SourceLine> find(std::span<const std::uint64_t> addresses, std::vector<Range> code) const;
  /// Empty if there is no such file.
  [[nodiscard]] std::string path(std::uint64_t file) const;

 private:
  struct Entry {
    std::string_view name;
    std::uint64_t directory = 0;
  };
  class Machine;

  void read_old_entries(ByteReader& header);
  std::vector<Entry> read_entries(ByteReader& header, const LineSections& sections) const;

  std::string_view compile_dir_;
  std::uint64_t version_ = 0;
  std::size_t offset_size_ = 4;
  std::uint8_t instruction_size_ = 1;
  std::int8_t line_base_ = 0;
  std::uint8_t line_range_ = 0;
  std::string_view operand_counts_;
  std::vector<Entry> directories_;
  std::vector<Entry> files_;
  std::string_view program_;
};

}  // namespace jeheap::detail
