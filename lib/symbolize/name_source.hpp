#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "symbolize/cache.hpp"
#include "symbolize/dwarf/dwarf_reader.hpp"
#include "symbolize/elf/debug_files.hpp"

namespace jeheap::detail {

/// Answers for one binary's addresses: from the cache, from its DWARF, and for each address that is left, from its
/// symbol tables. The DWARF is unpacked only when the cache falls short.
class NameSource {
 public:
  /// `home` is where the profiled process had the binary. The references must outlive it.
  NameSource(ElfPtr binary, std::filesystem::path home, const DebugFiles& files, const AnswerCache& cache,
             const SymbolizerOptions& options)
      : binary_(std::move(binary)),
        home_(std::move(home)),
        files_(files),
        cache_(cache),
        symbols_only_(options.symbols_only),
        reads_ahead_(options.threads > 1) {}

  /// Afterwards `answers()` has each of these link-time addresses.
  void resolve(std::vector<std::uint64_t> addresses);
  /// How many of these addresses lie just inside a call that the DWARF lists.
  DwarfReader::CallCount count_calls(std::vector<std::uint64_t> addresses);

  Range function_around(std::uint64_t address);
  /// The variable at a link-time address, or at an offset in the thread-local storage; or null.
  const ElfFile::Variable* variable_at(std::uint64_t address, bool is_thread_local = false);
  /// The addresses must be sorted. With no DWARF, there are none.
  VariableMembers members_of(std::span<const std::uint64_t> addresses);

  [[nodiscard]] const Answers& answers() const { return answers_; }
  [[nodiscard]] const ElfPtr& binary() const { return binary_; }
  [[nodiscard]] const ElfPtr& debug_file() const { return debug_; }
  [[nodiscard]] bool has_symtab() const { return binary_->has_symtab() || (debug_ && debug_->has_symtab()); }
  /// Why the answers are poorer than they should be, or nothing.
  [[nodiscard]] std::string problem() const {
    return dwarf_ && !dwarf_->problem().empty() ? dwarf_->problem() : problem_;
  }

 private:
  void prepare();
  DwarfReader* dwarf();
  void add_symbols(std::span<const std::uint64_t> addresses, std::vector<std::vector<RawFrame>>& frames);

  ElfPtr binary_;
  std::filesystem::path home_;
  const DebugFiles& files_;
  const AnswerCache& cache_;
  bool symbols_only_;
  bool reads_ahead_;
  bool prepared_ = false;
  ElfPtr debug_;
  ElfPtr mini_debug_;
  std::string cache_key_;  ///< Empty if the answers are not worth keeping, or cannot be keyed.
  std::unique_ptr<DwarfReader> dwarf_;
  std::optional<std::vector<ElfFile::Variable>> variables_;  ///< Sorted.
  Answers answers_;
  std::string problem_;
};

}  // namespace jeheap::detail
