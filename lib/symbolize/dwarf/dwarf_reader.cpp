#include "symbolize/dwarf/dwarf_reader.hpp"

#include <dwarf.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/transformed.hpp"
#include "symbolize/dwarf/die_names.hpp"

namespace jeheap::detail {
namespace {

constexpr std::string_view unreadable_dwarf = "its debug information is damaged, or in a form that cannot be read";

// Adds the others that are needed. Not locations, macros or indexes, which are often as large again.
DwarfImage::Sections needed_sections(Unpacker& source, DwarfImage::Sections sections = {}) {
  for (const char* name : {".debug_info", ".debug_abbrev", ".debug_str", ".debug_str_offsets", ".debug_line",
                           ".debug_line_str", ".debug_addr", ".debug_ranges", ".debug_rnglists"}) {
    if (!sections.contains(name)) sections[name] = source.section(name);
  }
  return sections;
}

bool has_scopes(Dwarf_Die& unit) {
  const int language = dwarf_srclang(&unit);
  return language != DW_LANG_C && language != DW_LANG_C89 && language != DW_LANG_C99 && language != DW_LANG_C11;
}

}  // namespace

class DwarfReader::Batch {
 public:
  Batch(DwarfReader& reader, std::span<const std::uint64_t> addresses, Answers& answers, CallCount* calls)
      : reader_(reader),
        addresses_(addresses),
        answers_(answers),
        calls_(calls),
        names_(reader.strings_),
        die_names_(names_, reader.units_, passed_),
        frames_(addresses.size()) {}

  std::vector<std::vector<RawFrame>> run() && {
    UnitList& units = reader_.units_;
    for (std::size_t next = 0; const UnitList::Unit* const unit = units.at(next); ++next) {
      const std::vector<std::size_t> indices = unnamed_in(unit->ranges);
      if (indices.empty()) continue;
      units.hold(*unit);
      read_unit(*unit, indices);
      units.release();
    }
    if (units.met_damage() && reader_.problem_.empty()) reader_.problem_ = "its debug information is damaged";
    const std::vector<FunctionNames::Name> names = std::move(names_).spell(answers_);
    bool is_damaged = false;
    for (PagedSection* section : {&reader_.entries_, &reader_.lines_, &reader_.strings_}) {
      is_damaged = section->is_damaged() || is_damaged;
      section->drop_idle();
    }
    std::vector<std::vector<RawFrame>> named(frames_.size());
    if (is_damaged) reader_.problem_ = unreadable_dwarf;
    if (is_damaged && calls_ != nullptr) *calls_ = {};
    for (std::size_t i = 0; i < frames_.size() && !is_damaged; ++i) {
      for (const Frame& frame : frames_[i]) {
        const auto [symbol, scope] = names[static_cast<std::size_t>(frame.name)];
        named[i].push_back({symbol, scope, frame.file, frame.line});
      }
    }
    return named;
  }

 private:
  struct Frame {
    NameId name;
    StringId file = {};
    std::uint32_t line = 0;
  };

  std::string read_now(Dwarf_Die& die, unsigned attribute) {
    const std::optional<std::uint64_t> offset = reader_.strings_.offset_of(find_string_attribute(die, attribute));
    return offset ? reader_.strings_.string_at(*offset) : std::string(string_attribute(die, attribute));
  }

  [[nodiscard]] std::vector<std::size_t> unnamed_in(const std::vector<Range>& ranges) const {
    std::vector<std::size_t> indices;
    for (const Range& range : ranges) {
      auto i = static_cast<std::size_t>(std::ranges::lower_bound(addresses_, range.start) - addresses_.begin());
      for (; i < addresses_.size() && addresses_[i] < range.end; ++i) {
        if (frames_[i].empty() || frames_[i].back().name == NameId::none) indices.push_back(i);
      }
    }
    std::ranges::sort(indices);
    indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
    return indices;
  }

  void read_unit(const UnitList::Unit& unit, const std::vector<std::size_t>& indices) {
    Dwarf_Die root = unit.root;
    const bool skeleton = unit.type == DW_UT_skeleton;
    const std::vector<std::uint64_t> addresses = transformed(indices, [&](std::size_t i) { return addresses_[i]; });
    auto& sections = reader_.sections_;
    const Dwarf_Word table_offset = number_attribute(root, DW_AT_stmt_list).value_or(~Dwarf_Word{0});
    const PagedSection::Hold table_is_there = reader_.lines_.hold_unit(table_offset);
    const auto all_strings = [&] { return reader_.strings_.keep_whole(), reader_.strings_.view(); };
    const std::string compile_dir = read_now(root, DW_AT_comp_dir);
    const LineTable table({sections[".debug_line"], sections[".debug_line_str"], all_strings}, table_offset,
                          compile_dir);
    const std::vector<SourceLine> lines = table.find(addresses, unit.ranges);
    files_.clear();

    // Skeletons have few strings.
    if (skeleton) reader_.strings_.keep_whole();
    const std::unique_ptr<SplitUnit> split = skeleton ? reader_.split_units_.open(root) : nullptr;
    if (skeleton && !split) reader_.problem_ = "its split debug information (.dwo or .dwp) was not found";
    Dwarf_Die& entries = split ? split->root : root;
    std::vector<Hit> hits =
        walk_unit(entries, split ? split->ranges : RangeReader(), addresses, calls_ != nullptr, passed_);
    DieNames split_names(names_, reader_.units_, passed_);
    const bool scoped = has_scopes(entries);
    const bool is_by_gcc = calls_ != nullptr && read_now(entries, DW_AT_producer).starts_with("GNU");
    for (std::size_t i = 0; i < indices.size(); ++i) {
      frames_[indices[i]] = frames_of(hits[i], lines[i], table, split ? split_names : die_names_, scoped);
      if (calls_ == nullptr || !hits[i].lists_calls) continue;
      ++calls_->checked;
      calls_->exhaustive = calls_->exhaustive && is_by_gcc;
      calls_->matched += hits[i].at_call ? 1U : 0U;
    }
  }

  std::vector<Frame> frames_of(Hit& hit, SourceLine where, const LineTable& table, DieNames& names, bool scoped) {
    const auto frame = [&](NameId name) {
      if (!where.known) return Frame{name};
      const auto file = files_.find_or_make(where.file, [&] { return answers_.intern(table.path(where.file)); });
      return Frame{name, file, where.line};
    };
    std::vector<Frame> frames;
    if (hit.functions.empty() && where.known) frames.push_back(frame(NameId::none));
    for (auto die = hit.functions.rbegin(); die != hit.functions.rend(); ++die) {
      frames.push_back(frame(names.of(*die, scoped)));
      // An inlined function's entry says where the one around it called it.
      const auto file = number_attribute(*die, DW_AT_call_file);
      where = {file.value_or(0), static_cast<std::uint32_t>(number_attribute(*die, DW_AT_call_line).value_or(0)),
               file.has_value()};
    }
    return frames;
  }

  DwarfReader& reader_;
  std::span<const std::uint64_t> addresses_;
  Answers& answers_;
  CallCount* calls_;
  FunctionNames names_;
  ChildLists passed_;
  DieNames die_names_;
  NumberMap<StringId> files_;
  std::vector<std::vector<Frame>> frames_;
};

DwarfReader::DwarfReader(const ElfPtr& file, const ElfPtr& alternate, SplitUnits::Places places, bool reads_ahead)
    : source_(file),
      entries_(file, ".debug_info", reads_ahead),
      lines_(file, ".debug_line", reads_ahead),
      strings_(file, ".debug_str"),
      sections_(needed_sections(
          source_,
          {{".debug_info", entries_.view()}, {".debug_line", lines_.view()}, {".debug_str", strings_.view()}})),
      image_(sections_, file->header),
      units_(image_.get(), entries_),
      split_units_(std::move(places), sections_[".debug_addr"], sections_[".debug_ranges"]) {
  if (alternate) {
    alternate_source_ = std::make_unique<Unpacker>(alternate);
    alternate_ = std::make_unique<DwarfImage>(needed_sections(*alternate_source_), alternate->header);
    if (image_.get() != nullptr && alternate_->get() != nullptr) dwarf_setalt(image_.get(), alternate_->get());
  } else if (const std::string name = file->alternate_link().name; !name.empty()) {
    problem_ = fmt::format("the file that dwz moved part of its debug information to, {}, was not found", name);
  }
  if (image_.get() == nullptr || source_.met_damage() || (alternate && alternate_source_->met_damage()))
    problem_ = unreadable_dwarf;
}

VariableMembers DwarfReader::members_of(std::span<const std::uint64_t> addresses) {
  // libdw follows references between types by itself, and they may lead anywhere.
  entries_.keep_whole();
  strings_.keep_whole();
  return entries_.is_damaged() || strings_.is_damaged() ? VariableMembers() : find_members(image_.get(), addresses);
}

std::vector<std::vector<RawFrame>> DwarfReader::lookup(std::span<const std::uint64_t> addresses, Answers& answers,
                                                       CallCount* calls) {
  return Batch(*this, addresses, answers, calls).run();
}

}  // namespace jeheap::detail
