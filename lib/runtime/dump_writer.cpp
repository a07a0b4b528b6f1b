#include "runtime/dump_writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.hpp"
#include "runtime/triggers.hpp"

namespace jeheap::detail {

namespace fs = std::filesystem;

WrittenFile::WrittenFile(fs::path file) : path(std::move(file)) {
  std::error_code gone;
  written = fs::last_write_time(path, gone);
  if (const std::uint64_t size = fs::file_size(path, gone); !gone) bytes = size;
}

void WrittenFile::remove() const {
  // If somebody has moved our file away, another writer may have been given its name.
  if (fs::last_write_time(path, no_throw()) == written) fs::remove(path, no_throw());
}

WrittenFile DumpWriter::store(std::string_view dump, char kind) {
  const auto path_for = [this](char letter) {
    const std::string cause = letter == by_exit.kind ? std::string(1, letter) : letter + std::to_string(sequence);
    return directory / fmt::format("{}.{}.{}.{}.heap", prefix, pid, sequence, cause);
  };
  const auto is_taken = [&] {
    return std::ranges::any_of(
        run_triggers, [&](Trigger any) { return fs::exists(fs::symlink_status(path_for(any.kind), no_throw())); });
  };
  for (;; ++sequence) {
    const fs::path path = path_for(kind);
    if (!write_under_claim(directory / fmt::format(".{}.{}.{}.tmp", prefix, pid, sequence), path, dump, is_taken))
      continue;
    ++sequence;
    return WrittenFile(path);
  }
}

}  // namespace jeheap::detail
