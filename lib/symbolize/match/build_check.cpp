#include "symbolize/match/build_check.hpp"

#include <fmt/core.h>

#include "symbolize/match/call_check.hpp"

namespace jeheap::detail {
namespace {

// With this many addresses after calls, chance is ruled out even if the mapping was resized, as for huge pages.
constexpr std::size_t conclusive = 20;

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

// The link-time address of an offset, or 0.
std::uint64_t to_address(const Module& module, const ElfFile& file, std::uint64_t page, std::uint64_t offset) {
  if (module.path.empty()) return file.header.e_type == ET_EXEC ? offset : 0;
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

struct Tally {
  std::size_t passed = 0;
  std::size_t failed = 0;
};

void grade_by_calls(Tally tally, bool same_layout, BuildCheck& check) {
  const std::size_t checked = tally.passed + tally.failed;
  if (tally.failed > 0)
    check.evidence = fmt::format("{} of the dump's {} return addresses in it follow no call", tally.failed, checked);
  // A wrong file passes at a few addresses in a hundred. A right one fails only where the unwinder went astray.
  if (50 * tally.failed > checked) return;
  if (!same_layout && (tally.passed < conclusive || tally.failed > 0)) {
    if (check.evidence.empty()) check.evidence = "its code has another size";
    return;
  }
  check.grade = tally.passed > 0 ? BuildCheck::Grade::verified : BuildCheck::Grade::unverified;
}

}  // namespace

bool has_layout_of(const Module& module, const ElfFile& file) { return page_size_for(module, file) != 0; }

BuildCheck check_build(const Module& module, const std::vector<ReturnAddress>& returns, const ElfPtr& file,
                       bool trust) {
  BuildCheck check{.file = file, .evidence = {}, .addresses = {}};
  const std::uint64_t page = page_size_for(module, *file);
  const bool check_calls = module.build_id.empty() && can_check_calls(*file);
  Tally tally;
  for (const ReturnAddress& returned_to : returns) {
    const std::uint64_t address = to_address(module, *file, page == 0 ? 4096 : page, returned_to.offset);
    const bool no_call = (returned_to.interrupted && can_check_calls(*file) && !follows_call(*file, address)) ||
                         is_signal_return(*file, address);
    const bool outside = module.path.empty() && file->code_before(address).empty();  // with no map, in some library
    const bool passes = !check_calls || no_call || follows_call(*file, address);
    if (check_calls && !no_call && !outside && (passes || !returned_to.outermost))
      ++(passes ? tally.passed : tally.failed);
    check.addresses.push_back(address == 0 || outside || !(passes || trust) ? 0 : address - (no_call ? 0 : 1));
  }

  if (!module.build_id.empty()) {
    if (file->build_id == module.build_id)
      check.grade = BuildCheck::Grade::verified;
    else
      check.evidence = fmt::format("its build id is {}, not {}", file->build_id.empty() ? "absent" : file->build_id,
                                   module.build_id);
  } else if (check_calls) {
    grade_by_calls(tally, page != 0 || (module.path.empty() && tally.passed > 1), check);
  } else if (page != 0) {
    check.grade = BuildCheck::Grade::unverified;
  } else {
    check.evidence = "its code has another size";
  }
  return check;
}

}  // namespace jeheap::detail
