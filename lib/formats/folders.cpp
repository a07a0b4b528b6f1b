#include "formats/folders.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/gap_mark.hpp"
#include "base/perf_map_files.hpp"
#include "base/text.hpp"
#include "formats/gzip.hpp"
#include "formats/log_reader.hpp"

namespace jeheap::detail {

namespace fs = std::filesystem;

constexpr std::size_t tar_magic_at = 257;
constexpr std::string_view tar_magic = "ustar";

std::string_view unpacked_name(std::string_view name) {
  return name.ends_with(".gz") || name.ends_with(".zst") ? name.substr(0, name.rfind('.')) : name;
}

bool is_named_like_profile(std::string_view name) {
  return ends_with_one_of(unpacked_name(name), {".heap", ".pb", ".pprof", ".prof"});
}

bool is_companion(const fs::path& path, std::string_view start) {
  const std::string name = path.filename();
  if (name.starts_with('.')) return true;
  if (is_named_like_profile(name) || is_named_like_gap_mark(path)) return false;
  // A core that was cut short, or is still being written, may start with anything.
  const bool core = name == "core" || name.starts_with("core.") || unpacked_name(name).ends_with(".core");
  return start.empty() || start.starts_with(elf_magic) || looks_like_log(start) || is_named_like_perf_map(path) ||
         (core && !contains(start, "heap"));
}

bool looks_packed(std::string_view start) {
  return (start.size() > tar_magic_at && start.substr(tar_magic_at).starts_with(tar_magic)) ||
         starts_with_one_of(start, {"PK\3\4", "\x28\xb5\x2f\xfd", "\3757zXZ", "BZh9"});
}

bool needs_unpacker(const fs::path& path) {
  return looks_packed(read_unzipped_start(path, tar_magic_at + tar_magic.size()));
}

bool seems_to_hold_profiles(const fs::path& directory) {
  // It may be the top of a large tree of other things.
  constexpr int most_entries = 1000;
  std::error_code error;
  fs::recursive_directory_iterator entry(directory, fs::directory_options::skip_permission_denied, error);
  for (int seen = 0; !error && entry != fs::recursive_directory_iterator() && seen < most_entries;
       entry.increment(error), ++seen) {
    if (is_named_like_profile(entry->path().native())) return true;
  }
  return false;
}

Listing::Listing(const fs::path& directory) {
  std::error_code error;
  std::error_code unreadable;
  std::set<fs::path> all;
  for (fs::directory_iterator entry(directory, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (path.filename().native().starts_with('.')) continue;
    const bool broken_link = entry->is_symlink(unreadable) && !entry->exists(unreadable);
    if (entry->is_regular_file(unreadable) || (broken_link && is_named_like_profile(path.native()))) all.insert(path);
    if (entry->is_directory(unreadable)) directories.push_back(path);
  }
  if (error) fail(ErrorCode::io, "{}: cannot list: {}.", directory.string(), error.message());
  std::ranges::sort(directories, {},
                    [&](const fs::path& path) { return std::pair(fs::is_symlink(path, unreadable), path); });

  const fs::path here = fs::canonical(directory, unreadable);
  std::set<fs::path> targets;
  for (const fs::path& path : all) {
    const std::string_view original = unpacked_name(path.native());
    if (original != path.native() && all.contains(original)) continue;
    if (const fs::path target = fs::is_symlink(path, unreadable) ? fs::canonical(path, unreadable) : fs::path();
        !target.empty()) {
      const bool listed = target.parent_path() == here && all.contains(directory / target.filename());
      if (listed || !targets.insert(target).second) continue;
    }
    const std::optional<std::string> start =
        is_named_like_profile(path.native()) ? std::nullopt : read_start(path, 400);
    if (!start || !is_companion(path, *start)) files.push_back(path);
  }
}

}  // namespace jeheap::detail
