#include "annotate/routines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "annotate/decoder.hpp"
#include "model/frames/short_name.hpp"
#include "symbolize/demangle.hpp"
#include "symbolize/elf/byte_reader.hpp"
#include "symbolize/match/file_finder.hpp"
#include "symbolize/match/return_addresses.hpp"
#include "symbolize/name_source.hpp"

namespace jeheap::detail {
namespace {

// An x86-64 stub for another module's function jumps through that function's slot, perhaps after a prefix or two.
std::string import_called_at(const ElfFile& file, std::uint64_t stub) {
  const std::string_view code = file.code_from(stub).substr(0, 11);
  const std::size_t jump = code.find("\xff\x25");
  if (file.header.e_machine != EM_X86_64 || jump == std::string_view::npos || jump > 5) return {};
  const auto distance = static_cast<std::int32_t>(ByteReader(code, jump + 2).fixed(4));
  return std::string(file.import_at(stub + jump + 6 + static_cast<std::uint64_t>(distance)));
}

Routine decode_routine(NameSource& source, Range extent, bool with_lines) {
  const std::vector<Decoded> decoded = decode(*source.binary(), extent.start, extent.end);
  std::vector<std::uint64_t> addresses;
  for (const Decoded& one : decoded) {
    if (with_lines) addresses.push_back(one.address);
    if (one.target != 0) addresses.push_back(one.target);
  }
  source.resolve(addresses);
  const Answers& answers = source.answers();

  Routine routine;
  for (const Decoded& one : decoded) {
    Instruction& instruction = routine.instructions.emplace_back(Instruction{one});
    if (one.target != 0) {
      const auto frames = answers[one.target];
      const std::string callee = frames.empty() ? import_called_at(*source.binary(), one.target)
                                                : std::string(answers.text(frames.back().symbol));
      if (!callee.empty()) instruction.text += fmt::format(" <{}>", short_name(demangle(callee)));
    }
    if (!with_lines || answers[one.address].empty()) continue;
    const auto frames = answers[one.address];
    instruction.file = answers.text(frames.front().file);
    instruction.line = frames.front().line;
    instruction.outer_file = answers.text(frames.back().file);
    instruction.outer_line = frames.back().line;
  }
  return routine;
}

void decode_module(NameSource& source, const BuildCheck& check, const std::vector<ReturnAddress>& returns,
                   const Table<LocationId, bool>& wanted, bool with_lines, std::map<std::uint64_t, Routine>& routines) {
  for (std::size_t i = 0; i < returns.size(); ++i) {
    const std::uint64_t address = check.addresses[i];
    if (!wanted[returns[i].location] || address == 0) continue;
    const Range extent = source.function_around(address);
    if (extent.end == 0) continue;
    const auto [entry, added] = routines.try_emplace(extent.start);
    if (added) entry->second = decode_routine(source, extent, with_lines);
    // Only an instruction that ends right at the return address: any other means that the decoding lost its step.
    auto& instructions = entry->second.instructions;
    const auto call =
        std::ranges::find(instructions, address + 1, [](const Instruction& one) { return one.address + one.size; });
    if (call != instructions.end()) call->returns.push_back(returns[i].location);
  }
}

}  // namespace

std::vector<Routine> decode_routines(const ProfileData& data, const std::vector<LocationId>& locations,
                                     const SymbolizerOptions& options, bool with_lines, Warnings& warnings) {
  OpenFiles open_files;
  std::vector<ElfPtr> given;
  for (const std::filesystem::path& path : options.binaries) {
    if (ElfPtr file = open_files.open(path).file) given.push_back(std::move(file));
  }
  const DebugFiles debug_files(options, given);
  const AnswerCache no_cache({}, 0);
  const FileFinder finder{options, data, given, debug_files, open_files, [](const Module&, BuildCheck&) {}};
  const auto returns = collect_return_addresses(data, true);
  Table<LocationId, bool> wanted(data.locations.size());
  Table<ModuleId, std::size_t> missing(data.modules.size());
  for (const LocationId location : locations) {
    if (!wanted[location]) ++missing[data.locations[location].module];
    wanted[location] = true;
  }

  std::vector<Routine> result;
  for (const ModuleId id : data.modules.ids()) {
    if (missing[id] == 0) continue;
    const Module& module = data.modules[id];
    const BuildCheck check = finder.choose(module, returns[id]).check;
    const bool usable =
        check.file && check.file->has_code && (check.grade != BuildCheck::Grade::wrong || options.ignore_mismatch);
    std::map<std::uint64_t, Routine> routines;
    if (usable) {
      NameSource source(check.file, module.path, debug_files, no_cache, {.symbols_only = !with_lines});
      decode_module(source, check, returns[id], wanted, with_lines, routines);
    }
    for (auto& [start, routine] : routines) {
      for (const Instruction& instruction : routine.instructions) missing[id] -= instruction.returns.size();
      routine.module = id;
      result.push_back(std::move(routine));
    }
    if (missing[id] == 0) continue;
    warnings.add(usable ? WarningCode("calls_not_decoded") : WarningCode("no_code"), {{"module", module.path}});
  }
  return result;
}

}  // namespace jeheap::detail
