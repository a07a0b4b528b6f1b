#pragma once

#include <string>
#include <string_view>

#include "model/dump_facts.hpp"

// What /proc says about this process, for the notes of a dump.
namespace jeheap::detail {

/// Its start, its name and the kernel's totals. This takes some tens of microseconds.
DumpFacts read_own_facts();

/// Adds its children, and its stacks and mappings. For the last two the kernel walks the page tables, and meanwhile
/// delays `mmap` in other threads, so a large process goes without them.
void survey_own_process(DumpFacts& facts);

/// Sets the name and the title from a command line, whose words end in NULs. Other arguments may be secret.
void name_process(std::string_view command_line, DumpFacts& facts);

/// Sets the stacks and the mappings from the text of /proc/PID/smaps.
void tally_mappings(std::string_view smaps, std::uint64_t largest_stack, DumpFacts& facts);

}  // namespace jeheap::detail
