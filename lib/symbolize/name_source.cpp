#include "symbolize/name_source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "symbolize/demangle.hpp"

namespace jeheap::detail {
namespace {

void sort_unique(std::vector<std::uint64_t>& addresses) {
  std::ranges::sort(addresses);
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
}

}  // namespace

void NameSource::prepare() {
  if (std::exchange(prepared_, true)) return;
  std::string rejected;
  debug_ = files_.debug_file(binary_, home_, rejected);
  if (!debug_ || !debug_->has_dwarf()) problem_ = rejected;
  if (!has_symtab()) mini_debug_ = open_mini_debug_info(*binary_);
  if (symbols_only_ || !debug_ || !debug_->has_dwarf() || binary_->build_id.empty()) return;
  // A build id covers the code, but a tool may have changed the debug information since, or removed the symbols.
  cache_key_ =
      fmt::format("{}-{:x}-{:x}", binary_->build_id.substr(0, 128), debug_->bytes().size(), binary_->bytes().size());
  answers_ = cache_.load(cache_key_);
}

DwarfReader* NameSource::dwarf() {
  if (!dwarf_ && !symbols_only_ && debug_ && debug_->has_dwarf()) {
    dwarf_ = std::make_unique<DwarfReader>(debug_, files_.alternate_file(*debug_),
                                           files_.split_places(*binary_, *debug_, home_), reads_ahead_);
  }
  return dwarf_.get();
}

void NameSource::add_symbols(std::span<const std::uint64_t> addresses, std::vector<std::vector<RawFrame>>& frames) {
  std::vector<std::string_view> symbols(addresses.size());
  binary_->find_symbols(addresses, symbols);
  const std::vector<std::string_view> own_symbols = symbols;
  for (const ElfPtr& file : {debug_ == binary_ ? nullptr : debug_, mini_debug_}) {
    if (file) file->find_symbols(addresses, symbols);
  }
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    if (symbols[i].empty()) continue;
    if (frames[i].empty()) frames[i].emplace_back();
    RawFrame& outermost = frames[i].back();
    // The symbol may be that of a twin which the linker folded the function with, so the names must agree.
    const std::string_view known = answers_.text(outermost.symbol);
    const std::string_view plain = known.substr(0, known.find('<'));
    const bool fuller = is_mangled(symbols[i]) && !is_mangled(known) && contains(demangle(symbols[i]), plain);
    // As in llvm-symbolizer, only the binary's own symbols replace a name from the DWARF.
    if (known.empty() || (fuller && !own_symbols[i].empty())) {
      outermost = {answers_.intern(symbols[i]), {}, outermost.file, outermost.line};
    } else if (fuller) {
      outermost.fuller_symbol = answers_.intern(symbols[i]);
    }
  }
}

void NameSource::resolve(std::vector<std::uint64_t> addresses) {
  prepare();
  std::erase_if(addresses, [&](std::uint64_t address) { return answers_.has(address); });
  if (addresses.empty()) return;
  sort_unique(addresses);
  auto frames =
      dwarf() != nullptr ? dwarf_->lookup(addresses, answers_) : std::vector<std::vector<RawFrame>>(addresses.size());
  add_symbols(addresses, frames);
  for (std::size_t i = 0; i < addresses.size(); ++i) answers_.set(addresses[i], frames[i]);
  if (!cache_key_.empty() && problem().empty()) cache_.store(cache_key_, answers_);
}

Range NameSource::function_around(std::uint64_t address) {
  prepare();
  Range extent;
  for (const ElfPtr& file : {binary_, debug_, mini_debug_}) {
    if (file && extent.end == 0) extent = file->function_around(address);
  }
  return extent;
}

const ElfFile::Variable* NameSource::variable_at(std::uint64_t address, bool is_thread_local) {
  const auto place = [](const ElfFile::Variable& one) { return std::pair(one.is_thread_local, one.extent.start); };
  if (!variables_) {
    prepare();
    variables_.emplace();
    for (const ElfPtr& file : {binary_, debug_ == binary_ ? nullptr : debug_, mini_debug_}) {
      if (file) file->list_variables(*variables_);
    }
    // Of aliases the last counts, and that should be the one with the fewest underscores.
    std::ranges::sort(*variables_, {}, [&](const ElfFile::Variable& one) {
      return std::pair(place(one), ~one.symbol.find_first_not_of('_'));
    });
  }
  const auto after = std::ranges::upper_bound(*variables_, std::pair(is_thread_local, address), {}, place);
  const bool holds =
      after != variables_->begin() && after[-1].is_thread_local == is_thread_local && address < after[-1].extent.end;
  return holds ? &after[-1] : nullptr;
}

VariableMembers NameSource::members_of(std::span<const std::uint64_t> addresses) {
  prepare();
  return dwarf() != nullptr ? dwarf_->members_of(addresses) : VariableMembers();
}

DwarfReader::CallCount NameSource::count_calls(std::vector<std::uint64_t> addresses) {
  prepare();
  sort_unique(addresses);
  DwarfReader::CallCount count;
  if (dwarf() != nullptr) dwarf_->lookup(addresses, answers_, &count);
  return count;
}

}  // namespace jeheap::detail
