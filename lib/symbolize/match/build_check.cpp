#include "symbolize/match/build_check.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/frames/script_names.hpp"
#include "symbolize/match/call_check.hpp"
#include "symbolize/name_source.hpp"

namespace jeheap::detail {
namespace {

// In a wrong build, under one address in ten follows a call by chance. So this many that all do rule chance out, even
// if the mapping has another size, as it does on huge pages.
constexpr std::size_t conclusive_calls = 20;
// In the right build an address follows no call only where the unwinder went astray, which is rarer than this.
constexpr double tolerated_failures = 0.02;
constexpr std::uint64_t usual_page_size = 4096;

// A dump does not give its page size. This returns the one with which the file's code would be mapped as the module's
// was, or 0 if there is none.
std::uint64_t page_size_for(const Module& module, const ElfFile& file) {
  if (file.code_segments.empty()) return 0;
  const GElf_Phdr& first = file.code_segments.front();
  const GElf_Phdr& last = file.code_segments.back();
  for (const std::uint64_t page : {4096U, 16384U, 65536U}) {
    const auto size = [&](std::uint64_t start, std::uint64_t end) {
      return (end + page - 1) / page * page - start / page * page;
    };
    // A debug file keeps its segments' addresses, but not their offsets.
    const bool fits = file.has_code && !module.image_relative
                          ? first.p_offset / page * page == module.code_offset &&
                                size(first.p_offset, last.p_offset + last.p_filesz) == module.code_size
                          : size(first.p_vaddr, last.p_vaddr + last.p_memsz) == module.code_size;
    if (fits) return page;
  }
  return 0;
}

// The link-time address of a location's offset, or 0 if it is not in the file's code. With no memory map the offset is
// an address in the process, which is the link-time one only for a program that cannot be moved.
std::uint64_t to_address(const Module& module, const ElfFile& file, std::uint64_t page, std::uint64_t offset) {
  if (module.path.empty()) return file.header.e_type == ET_EXEC ? offset : 0;
  // rust-jemalloc-pprof writes link-time addresses, under a mapping that covers all addresses.
  if (module.code_offset == 0 && module.code_size >> 63U != 0) return offset;
  if (module.image_relative) return file.image_start + offset;
  if (!file.has_code) {
    return file.code_segments.empty() ? 0
                                      : file.code_segments.front().p_vaddr / page * page + offset - module.code_offset;
  }
  for (const GElf_Phdr& segment : file.code_segments) {
    if (offset - segment.p_offset <= segment.p_filesz) return offset - segment.p_offset + segment.p_vaddr;
  }
  return 0;
}

std::string no_call_evidence(std::size_t failed, std::size_t checked) {
  return fmt::format("{} of the dump's {} return addresses in it follow no call", failed, checked);
}

/// How many return addresses follow a call, and how many do not.
struct CallTally {
  std::size_t passed = 0;
  std::size_t failed = 0;
};

// At these two places of a stack with a signal handler, the address is that of the next instruction to run.
bool is_from_signal(const ReturnAddress& frame, const ElfFile& file, std::uint64_t address) {
  const bool may_be_interrupted =
      frame.interrupted || (frame.calls_unmapped_code && file.header.e_machine == EM_AARCH64);
  return (may_be_interrupted && can_check_calls(file) && !follows_call(file, address)) ||
         is_signal_return(file, address);
}

// The right file can still be given wrong addresses: by a producer that maps them in its own way, or by a dump that was
// taken after another library had been at this one's place.
void grade_by_build_id(const Module& module, CallTally tally, BuildCheck& check) {
  const std::string& found = check.file->build_id;
  if (found != module.build_id) {
    check.evidence = fmt::format("its build id is {}, not {}", found.empty() ? "absent" : found, module.build_id);
    return;
  }
  if (tally.failed > 0) check.evidence = no_call_evidence(tally.failed, tally.passed + tally.failed);
  if (tally.failed <= tally.passed) check.grade = BuildCheck::Grade::verified;
}

// An empty tally leaves only the layout to go by.
void grade_by_calls(CallTally tally, bool same_layout, BuildCheck& check) {
  const std::size_t checked = tally.passed + tally.failed;
  if (tally.failed > 0) check.evidence = no_call_evidence(tally.failed, checked);
  if (static_cast<double>(tally.failed) > tolerated_failures * static_cast<double>(checked)) return;
  if (same_layout || (tally.passed >= conclusive_calls && tally.failed == 0))
    check.grade = tally.passed > 0 ? BuildCheck::Grade::verified : BuildCheck::Grade::unverified;
  else if (check.evidence.empty())
    check.evidence = "its code has another size";
}

}  // namespace

bool has_layout_of(const Module& module, const ElfFile& file) { return page_size_for(module, file) != 0; }

BuildCheck check_build(const Module& module, const std::vector<ReturnAddress>& returns, const ElfPtr& file,
                       bool trust) {
  BuildCheck check{.file = file, .evidence = {}, .addresses = {}};
  const std::uint64_t page = page_size_for(module, *file);
  const bool has_no_map = module.path.empty();
  const bool has_id = !module.build_id.empty();
  // A runtime makes up return addresses in its own code, so there a build id is better evidence than the calls.
  const bool check_calls =
      can_check_calls(*file) && (!has_id || (file->build_id == module.build_id && !is_interpreter_module(module)));
  CallTally tally;
  for (const ReturnAddress& frame : returns) {
    std::uint64_t address = to_address(module, *file, page == 0 ? usual_page_size : page, frame.offset);
    // Some producers of pprof files do not step back from the return address, as the format asks.
    if (has_id && check_calls && !follows_call(*file, address) && follows_call(*file, address - 1) &&
        !is_signal_return(*file, address))
      --address;
    const bool from_signal = is_from_signal(frame, *file, address);
    const bool in_other_module = has_no_map && file->code_before(address).empty();
    const bool checked = check_calls && !from_signal && !in_other_module;
    const bool passes = !checked || follows_call(*file, address);
    if (checked && (passes || !frame.outermost)) ++(passes ? tally.passed : tally.failed);
    const bool may_name = address != 0 && !in_other_module && (passes || trust || (has_id && frame.outermost));
    check.addresses.push_back(!may_name ? 0 : from_signal ? address : address - 1);
  }
  // With no memory map there is no size to compare, so two addresses that follow calls stand in for it.
  const bool has_no_size = has_no_map || module.code_size >> 63U != 0;
  if (!has_id)
    grade_by_calls(tally, page != 0 || (has_no_size && tally.passed > 1), check);
  else
    grade_by_build_id(module, tally, check);
  return check;
}

void check_debug_file(NameSource& source, BuildCheck& check) {
  const std::vector<std::uint64_t> addresses = check.addresses_to_name();
  const auto [checked, matched, exhaustive] = source.count_calls(addresses);
  source.resolve(addresses);
  const auto in_no_function = static_cast<std::size_t>(
      std::ranges::count_if(addresses, [&](std::uint64_t at) { return source.answers()[at].empty(); }));
  // GCC lists every call, so the right file misses under a tenth. Clang leaves many out, and only a match as rare as
  // chance gives, one in eight, speaks against its files.
  const bool too_few = exhaustive ? 10 * (checked - matched) > checked : checked >= 4 && 8 * matched < checked;
  if (too_few || 10 * in_no_function > addresses.size()) {
    check.grade = BuildCheck::Grade::wrong;
    check.evidence = no_call_evidence(checked - matched + in_no_function, addresses.size());
  } else if (matched >= 2 && matched == checked) {
    check.grade = BuildCheck::Grade::verified;
  }
}

}  // namespace jeheap::detail
