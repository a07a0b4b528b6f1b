#pragma once

#include <cstdint>
#include <jeheap/profile.hpp>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/memory_file.hpp"

namespace jeheap::detail {

/// Whether the limits on memory leave room for a thread of ours to start using jemalloc.
bool has_room_to_work();

/// Fresh figures; nothing if this jemalloc keeps no statistics.
std::optional<MemoryUse> read_memory_use(const Jemalloc& jemalloc);

/// By jemalloc's count; if it keeps none, the resident set.
std::uint64_t allocated_bytes();

/// The bytes of the build id in a segment of notes, or nothing. It does not allocate.
std::string_view find_build_id(std::string_view notes, std::size_t segment_alignment);

/// The loaded modules' build ids, by the address of their code. They are read from memory, so they are those of the
/// running code whatever is on disk, and without the loader's lock, which a forked child may never get.
std::map<std::uint64_t, std::string> read_build_ids(std::string_view maps, const MemoryFile& scratch);

}  // namespace jeheap::detail
