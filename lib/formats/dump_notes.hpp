#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/lines.hpp"
#include "model/data.hpp"

// The section that jeheap adds after a dump's memory map. docs/formats.md defines it.
namespace jeheap::detail {

constexpr std::string_view notes_heading = "JEHEAP_NOTES:";
constexpr std::uint64_t notes_version = 1;

struct DumpNotes {
  Metadata metadata;
  DumpFacts facts;
  std::map<std::uint64_t, std::string> build_ids;                          ///< By an address in the module's code.
  std::map<std::uint64_t, AgeTenths> ages;                                 ///< By `age_key`.
  std::map<std::uint32_t, std::map<std::string, std::string>> label_sets;  ///< By the number in a stack's last frame.
  bool averaged = false;  ///< The counts are not samples, and their error is not recorded.
  std::vector<Warning> warnings;
};

/// Gives `put` each character of a value as the section has it. No value can then look like a mapping to jeprof, or
/// like a line of its own.
template <typename Put>
void encode_note(std::string_view text, Put put) {
  constexpr std::string_view digits = "0123456789abcdef";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (is_alnum(c) || c == '.' || c == '_' || c == '-' || c == '/')
      put(c);
    else
      put('%'), put(digits[byte >> 4U]), put(digits[byte & 15U]);
  }
  if (text.empty()) put('%');
}

/// The stacks must be as the dump has them.
void note_ages(const MeasuredAges& ages, DumpNotes& notes);

/// A warning as one line of words: its message, its code, and the name and value of each field. The pprof extension
/// stores the same line. With a message alone, as release 1.0 wrote it, the code is `other`.
std::string encode_warning(const Warning& warning);
Warning decode_warning(std::string_view line);

/// The lines of the section that hold these. The pprof extension stores the same lines.
std::string encode_facts(const DumpFacts& facts);
DumpFacts decode_facts(std::string_view lines);

std::string format_notes(const DumpNotes& notes);

/// Whether a line of the section can start with this word.
bool is_note_key(std::string_view word);

/// Reads from the heading, and counts the lines that are no notes. Returns false if the section's end is missing.
bool read_notes(Lines& lines, DumpNotes& notes, std::size_t& stray_lines);

/// Call it once the modules are known.
void apply_notes(const DumpNotes& notes, ProfileData& data);

/// Takes the pid and sequence number from a name like `prefix.4711.0.f.heap`.
void read_file_name(std::string_view name, Metadata& metadata);

}  // namespace jeheap::detail
