#include "symbolize/naming.hpp"

#include <fmt/core.h>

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
    module.problem = fmt::format(
        "{} is not the build that wrote the dump ({}). Pass that build or its debug file with "
        "--binary; --ignore-mismatch takes names from this one, right or wrong.",
        file_words(module, *choice.check.file), choice.check.evidence);
  } else if (module.status != SymbolStatus::mismatch) {
    module.problem =
        choice.problem + ". Pass a copy or its debug file with --binary, or the root that it was in with --sysroot.";
  }
}

void warn_of_doubts(const ModuleJob& job, const Module& module, ProfileData& data) {
  const BuildCheck& check = job.choice.check;
  const std::string file = file_words(module, *check.file);
  const auto warn = [&](const std::string& text) { data.warn(module.path + ": " + text); };
  if (check.grade == BuildCheck::Grade::wrong) {
    warn(fmt::format("its names may be wrong: {} is not the build that wrote the dump ({}).", file, check.evidence));
  } else if (check.grade == BuildCheck::Grade::unverified && !is_standard_module(module)) {
    warn(
        fmt::format("its names come from {}, which has the right size but could not be checked against the dump. "
                    "{}",
                    file,
                    check.file->has_code ? "Be sure that it is the same build."
                                         : "Also pass the binary with --binary to have it checked."));
  } else if (!check.evidence.empty()) {
    warn(
        fmt::format("{}, so those are left unnamed. If it was rebuilt, other names may be wrong; pass the build that "
                    "wrote the dump with --binary.",
                    check.evidence));
  }
  if (const std::string problem = job.source->problem(); !problem.empty()) {
    warn(problem +
         ", so names, lines or inline frames may be missing. Pass the right files with --binary or --debug-dir.");
  }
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
  module.problem =
      job.source->has_symtab()
          ? "the addresses lie outside every function that its symbols describe. Pass a fuller copy with --binary."
          : "it is stripped. Install its debug package, set DEBUGINFOD_URLS, or pass its debug file with --binary or "
            "--debug-dir.";
  warn_of_doubts(job, module, builder.data);
}

}  // namespace jeheap::detail
