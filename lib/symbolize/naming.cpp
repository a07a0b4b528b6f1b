#include "symbolize/naming.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "model/frames/known_names.hpp"
#include "model/frames/short_name.hpp"
#include "symbolize/demangle.hpp"

namespace jeheap::detail {
namespace {

// Build systems that compile out of tree leave paths such as /src/build/../lib/a.cpp.
std::string tidied(std::string_view path) {
  return path.starts_with('/') && contains(path, "/../") ? std::filesystem::path(path).lexically_normal().string()
                                                         : std::string(path);
}

// Returns the best kind of name that any address got.
SymbolStatus copy_names(const ModuleJob& job, const std::vector<ReturnAddress>& returns, ProfileBuilder& builder) {
  const Answers& answers = job.source->answers();
  NumberMap<FunctionId> functions;
  NumberMap<StringId> files;
  const auto function_of = [&](RawFrame raw) {
    if (raw.fuller_symbol != StringId{}) raw = {raw.fuller_symbol, {}, {}, 0};
    const auto [entry, added] = functions.try_emplace(pair_key(raw.symbol, raw.scope));
    if (!added) return entry->second;
    std::string_view symbol = answers.text(raw.symbol);
    if (consume(symbol, "__GI_")) consume(symbol, "__");  // glibc's name for its own calls to a public function
    const std::string full = std::string(answers.text(raw.scope)) + demangle(symbol);
    return entry.value() = builder.function(short_name(full), full, raw.scope == StringId{} ? symbol : "");
  };

  SymbolStatus status = SymbolStatus::missing;
  std::vector<Frame> frames;
  for (std::size_t i = 0; i < returns.size(); ++i) {
    const std::uint64_t address = job.choice.check.addresses[i];
    if (address == 0 || answers[address].empty() || answers[address].back().symbol == StringId{}) continue;
    frames.clear();
    for (const RawFrame& raw : answers[address]) {
      if (raw.symbol == StringId{}) continue;
      const auto [file, added] = files.try_emplace(index_of(raw.file));
      if (added) file.value() = builder.string(tidied(answers.text(raw.file)));
      frames.push_back({function_of(raw), file->second, raw.line});
      status = std::max(status, raw.file == StringId{} ? SymbolStatus::symbols : SymbolStatus::dwarf);
    }
    builder.data.locations[returns[i].location].chain = builder.chain(frames);
  }
  return status;
}

std::string file_words(const Module& module, const ElfFile& file) {
  return file.path == module.path ? "the file" : file.path.string();
}

void record_failure(const Choice& choice, Module& module) {
  if (module.status >= SymbolStatus::symbols || module.path.empty()) return;
  if (choice.check.file) {
    module.status = SymbolStatus::mismatch;
    module.problem = make_warning(
        "wrong_build", {{"file", file_words(module, *choice.check.file)}, {"evidence", choice.check.evidence}});
  } else if (module.status != SymbolStatus::mismatch) {
    module.problem = make_warning("file_missing", {{"cause", choice.problem}});
  }
}

// jemalloc's own dumps do not give its version. Ours say so themselves if their sizes are rounded.
bool may_have_rounded_sizes(const ProfileData& data, const Module& module, const ElfFile& file) {
  constexpr double largest_unrounded = 32 * 1024;
  if (!module.allocator || !data.metadata.host.empty() || data.now.inputs() != 1 || !data.has(Metric::inuse_space) ||
      !data.has(Metric::inuse_objects) || !contains(file.read_only_data(), "disable_large_size_classes"))
    return false;
  const auto is_large = [&](SampleId id) {
    return data.now[Metric::inuse_space][id].value > largest_unrounded * data.now[Metric::inuse_objects][id].value;
  };
  return std::ranges::any_of(data.samples.ids(), is_large);
}

void warn_of_doubts(const ModuleJob& job, const Module& module, ProfileData& data) {
  const BuildCheck& check = job.choice.check;
  const std::string file = file_words(module, *check.file);
  Warnings& warnings = data.warnings;
  if (check.grade == BuildCheck::Grade::wrong) {
    warnings.add("names_from_wrong_build", {{"module", module.path}, {"file", file}, {"evidence", check.evidence}});
  } else if (check.grade == BuildCheck::Grade::unverified && !is_standard_module(module)) {
    warnings.add(check.file->has_code ? WarningCode("binary_unchecked") : WarningCode("debug_file_unchecked"),
                 {{"module", module.path}, {"file", file}});
  } else if (!check.evidence.empty()) {
    warnings.add("addresses_follow_no_call", {{"module", module.path}, {"evidence", check.evidence}});
  }
  if (const std::string problem = job.source->problem(); !problem.empty())
    warnings.add("debug_info_incomplete", {{"module", module.path}, {"cause", problem}});
}

}  // namespace

void apply_job(const ModuleJob& job, const std::vector<ReturnAddress>& returns, ProfileBuilder& builder) {
  Module& module = builder.data.modules[job.module];
  if (job.source == nullptr) return record_failure(job.choice, module);

  const ElfFile& file = *job.choice.check.file;
  const SymbolStatus status = copy_names(job, returns, builder);
  if (module.path.empty()) return;
  module.status = module.status >= SymbolStatus::symbols ? std::max(module.status, status) : status;
  module.allocator = module.allocator || file.soname.starts_with("libjemalloc");
  if (job.choice.check.grade != BuildCheck::Grade::wrong) module.build_id = file.build_id;
  module.problem = job.source->has_symtab() ? make_warning("outside_symbols") : make_warning("stripped");
  warn_of_doubts(job, module, builder.data);
  if (may_have_rounded_sizes(builder.data, module, file)) builder.data.warnings.add("sizes_rounded_up");
}

}  // namespace jeheap::detail
