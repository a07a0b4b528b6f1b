#pragma once

#include <jeheap/io.hpp>
#include <string_view>

#include "base/fail.hpp"
#include "model/data.hpp"

namespace jeheap::detail {

/// Reads a text dump: heap_v2, or the layout of gperftools and jemalloc 3, with or without a symbol section.
/// Text that has been through a terminal, an editor or a log is repaired, but only if it cannot be read as it stands.
/// `origin` holds what is known from outside the text. Throws `Error`.
ProfileData read_heap_dump(std::string_view text, const Metadata& origin, const LoadOptions& options);

/// The same for a file, plain or gzipped, without holding its text. It gives nothing unless the file is a dump just as
/// it was written, and leaves the descriptor's position anywhere.
std::optional<ProfileData> read_flawless_dump(int descriptor, const Metadata& origin, const LoadOptions& options);

/// The same for text straight from jemalloc, which needs no repair.
ProfileData read_fresh_dump(std::string_view text, const Metadata& origin);

/// What to tell the user after saying how a file is cut.
inline std::string truncation_remedy() {
  return fmt::format("Take the dump again, with room on the disk, or use {} to read what there is.",
                     option("LoadOptions::allow_truncated"));
}

}  // namespace jeheap::detail
