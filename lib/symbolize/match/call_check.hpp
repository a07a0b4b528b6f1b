#pragma once

#include <cstdint>

#include "symbolize/elf/elf_file.hpp"

// A dump has no build ids, but each of its addresses is a return address, which in the right file follows a call.
namespace jeheap::detail {

/// Whether the file has code, for a processor whose calls are known here.
bool can_check_calls(const ElfFile& file);

bool follows_call(const ElfFile& file, std::uint64_t address);

/// Whether this is the code that a signal handler returns to. No call precedes it, nor the frame that was interrupted.
bool is_signal_return(const ElfFile& file, std::uint64_t address);

}  // namespace jeheap::detail
