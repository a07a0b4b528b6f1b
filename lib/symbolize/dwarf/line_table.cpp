#include "symbolize/dwarf/line_table.hpp"

#include <dwarf.h>

#include <algorithm>

#include "symbolize/dwarf/line_skipping.hpp"

namespace jeheap::detail {

LineTable::LineTable(const LineSections& sections, std::uint64_t offset, std::string_view compile_dir)
    : compile_dir_(compile_dir) {
  ByteReader section(sections.lines, offset);
  std::uint64_t size = section.fixed(4);
  if (size == 0xffffffff) size = section.fixed(offset_size_ = 8);
  ByteReader unit(section.take(size));
  version_ = unit.fixed(2);
  if (version_ >= 5) unit.take(2);  // the sizes of an address and a segment
  ByteReader header(unit.take(unit.fixed(offset_size_)));
  instruction_size_ = header.byte();
  header.take(version_ >= 4 ? 2 : 1);  // operations for each instruction, and is_stmt
  line_base_ = static_cast<std::int8_t>(header.byte());
  line_range_ = header.byte();
  operand_counts_ = header.take(header.byte() - 1U);
  if (version_ >= 5) {
    directories_ = read_entries(header, sections);
    files_ = read_entries(header, sections);
  } else {
    read_old_entries(header);
  }
  if (section.failed() || header.failed() || version_ < 2 || version_ > 5 || line_range_ == 0) {
    files_.clear();
  } else {
    program_ = unit.rest();
  }
}

void LineTable::read_old_entries(ByteReader& header) {
  directories_.push_back({compile_dir_});
  for (std::string_view name = header.string(); !name.empty(); name = header.string()) directories_.push_back({name});
  files_.emplace_back();
  for (std::string_view name = header.string(); !name.empty(); name = header.string()) {
    files_.push_back({name, header.leb128()});
    header.leb128();  // time
    header.leb128();  // size
  }
}

std::vector<LineTable::Entry> LineTable::read_entries(ByteReader& header, const LineSections& sections) const {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> columns(header.byte());
  for (auto& [content, form] : columns) {
    content = header.leb128();
    form = header.leb128();
  }
  std::vector<Entry> entries;
  for (std::uint64_t count = header.leb128(); count > 0 && !header.failed() && !columns.empty(); --count) {
    Entry& entry = entries.emplace_back();
    for (const auto& [content, form] : columns) {
      std::string_view text;
      std::uint64_t number = 0;
      switch (form) {
        case DW_FORM_string: text = header.string(); break;
        case DW_FORM_line_strp: text = ByteReader(sections.line_strings, header.fixed(offset_size_)).string(); break;
        case DW_FORM_strp: text = ByteReader(sections.strings(), header.fixed(offset_size_)).string(); break;
        case DW_FORM_udata: number = header.leb128(); break;
        case DW_FORM_data1: number = header.fixed(1); break;
        case DW_FORM_data2: number = header.fixed(2); break;
        case DW_FORM_data4: number = header.fixed(4); break;
        case DW_FORM_data8: number = header.fixed(8); break;
        case DW_FORM_data16: header.take(16); break;
        case DW_FORM_block: header.take(header.leb128()); break;
        default: header.take(~std::uint64_t{0});  // its size is unknown, so nothing after it can be read
      }
      if (content == DW_LNCT_path) entry.name = text;
      if (content == DW_LNCT_directory_index) entry.directory = number;
    }
  }
  return entries;
}

std::string LineTable::path(std::uint64_t file) const {
  if (file >= files_.size() || files_[file].name.empty()) return {};
  std::string result(files_[file].name);
  const auto put_in = [&](std::string_view directory) {
    if (!result.starts_with('/') && !directory.empty())
      result = std::string(directory) + (directory.ends_with('/') ? "" : "/") + result;
  };
  const std::uint64_t directory = files_[file].directory;
  if (directory < directories_.size()) put_in(directories_[directory].name);
  if (directory != 0) put_in(compile_dir_);
  return result;
}

class LineTable::Machine {
 public:
  Machine(const LineTable& table, std::span<const std::uint64_t> addresses, std::span<const Range> code)
      : table_(table),
        in_(table.program_),
        addresses_(addresses),
        code_(code),
        found_(addresses.size()),
        wanted_(addresses.size()),
        can_skip_(table.operand_counts_ == standard_operand_counts) {}

  std::vector<SourceLine> run() && {
    const auto first_special = static_cast<unsigned>(table_.operand_counts_.size() + 1);
    while (!in_.done() && wanted_ > 0) {
      if (is_skipping_) in_.take(bytes_until_extended_opcode(in_.rest()));
      const unsigned opcode = in_.byte();
      if (opcode >= first_special) {
        advance((opcode - first_special) / table_.line_range_);
        row_.line += static_cast<std::uint32_t>(table_.line_base_) + (opcode - first_special) % table_.line_range_;
        emit();
        continue;
      }
      switch (opcode) {
        case 0: extended(ByteReader(in_.take(in_.leb128()))); break;
        case DW_LNS_copy: emit(); break;
        case DW_LNS_advance_pc: advance(in_.leb128()); break;
        case DW_LNS_advance_line: row_.line += static_cast<std::uint32_t>(in_.leb128(true)); break;
        case DW_LNS_set_file: row_.file = in_.leb128(); break;
        case DW_LNS_const_add_pc: advance((255 - first_special) / table_.line_range_); break;
        case DW_LNS_fixed_advance_pc: address_ += in_.fixed(2); break;
        default:
          for (auto count = static_cast<unsigned char>(table_.operand_counts_[opcode - 1]); count > 0; --count)
            in_.leb128();
      }
    }
    return std::move(found_);
  }

 private:
  static constexpr SourceLine first_row = {1, 1, true};

  void advance(std::uint64_t instructions) { address_ += instructions * table_.instruction_size_; }

  void extended(ByteReader operands) {
    const std::uint8_t opcode = operands.byte();
    if (opcode == DW_LNE_set_address) {
      address_ = operands.fixed(operands.rest().size());
      discarded_ = address_ == 0 || address_ >= ~std::uint64_t{1};
    } else if (opcode == DW_LNE_end_sequence) {
      emit();
      previous_.known = is_skipping_ = false;
      row_ = first_row;
      address_ = 0;
    }
  }

  // A row holds until the next one starts.
  void emit() {
    if (discarded_ || is_skipping_) {
      is_skipping_ = can_skip_;
      return;
    }
    if (!previous_.known) start_sequence();
    for (; next_ < addresses_.size() && addresses_[next_] < address_; ++next_) {
      if (found_[next_].known) continue;
      found_[next_] = previous_;
      --wanted_;
    }
    previous_ = row_;
    is_skipping_ = can_skip_ && (next_ == addresses_.size() || addresses_[next_] >= likely_end_);
  }

  void start_sequence() {
    next_ = static_cast<std::size_t>(std::ranges::lower_bound(addresses_, address_) - addresses_.begin());
    const auto after = std::ranges::upper_bound(code_, address_, {}, &Range::start);
    likely_end_ = after != code_.begin() && address_ < after[-1].end ? after[-1].end : ~std::uint64_t{0};
  }

  const LineTable& table_;
  ByteReader in_;
  std::span<const std::uint64_t> addresses_;
  std::span<const Range> code_;
  std::vector<SourceLine> found_;
  std::size_t wanted_;
  bool can_skip_;
  bool is_skipping_ = false;  ///< The rest of this sequence has none of the addresses.
  std::uint64_t likely_end_ = 0;
  std::size_t next_ = 0;
  std::uint64_t address_ = 0;
  SourceLine row_ = first_row;
  SourceLine previous_;
  bool discarded_ = false;
};

std::vector<SourceLine> LineTable::find(std::span<const std::uint64_t> addresses, std::vector<Range> code) const {
  std::ranges::sort(code, {}, &Range::start);
  std::vector<SourceLine> found = Machine(*this, addresses, code).run();
  // A sequence of rows nearly always ends with the range that it starts in, but nothing demands that.
  return std::ranges::all_of(found, &SourceLine::known) ? found : Machine(*this, addresses, {}).run();
}

}  // namespace jeheap::detail
