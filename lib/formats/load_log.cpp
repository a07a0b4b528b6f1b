#include <zlib.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "formats/dump_notes.hpp"
#include "formats/formats.hpp"
#include "formats/gzip.hpp"
#include "formats/log_reader.hpp"
#include "formats/memory_map.hpp"

namespace jeheap::detail {

namespace fs = std::filesystem;

namespace {

RawLog read_log_file(const fs::path& path, const LogOptions& options) {
  const GzipFile stream = open_gzip(open_input(path));
  if (!stream) throw std::bad_alloc();
  const std::string name = input_name(path);
  const auto source = [&](std::span<char> room) {
    const int size = gzread(stream.get(), room.data(), static_cast<unsigned>(room.size()));
    if (size >= 0) return static_cast<std::size_t>(size);
    int status = Z_OK;
    gzerror(stream.get(), &status);
    if (status == Z_ERRNO) fail(ErrorCode::io, "{}: cannot read: {}. Name one log file.", name, errno_text(errno));
    fail(ErrorCode::malformed, "{}: the gzip data is damaged. Copy the file again, in binary mode.", name);
  };
  return read_log(source, name, options);
}

// The latest has the most libraries.
fs::path dump_beside(const fs::path& log, std::uint64_t pid) {
  fs::path latest;
  std::optional<std::uint64_t> sequence;
  for (const fs::path& file : list_directory(fs::absolute(log, no_throw()).parent_path())) {
    Metadata named;
    read_file_name(file.native(), named);
    if (named.pid == pid && named.sequence > sequence) latest = file, sequence = named.sequence;
  }
  return latest;
}

void take_maps(const fs::path& path, const LoadOptions& options, ProfileData& stacks) {
  const Profile loaded = load(path, options);
  const ProfileData& dump = data_of(loaded);
  if (dump.now.inputs() != 1 || dump.is_diff())
    fail(ErrorCode::invalid_argument, "{}: a merge or a diff has no one memory map. Use a dump.", path.string());
  if (stacks.metadata.pid && dump.metadata.pid && stacks.metadata.pid != dump.metadata.pid) {
    stacks.warnings.add("maps_of_other_process",
                        {{"file", path.native()}, {"pid", *dump.metadata.pid}, {"log_pid", *stacks.metadata.pid}});
  }
  if (!stacks.metadata.pid) stacks.metadata.pid = dump.metadata.pid;
  stacks.metadata.host = dump.metadata.host;
  place_in_modules_of(dump, stacks);
}

}  // namespace

AllocationLog load_allocation_log(const fs::path& path, const LogOptions& options) {
  RawLog raw = read_log_file(path, options);
  fs::path dump = options.maps_from;
  if (const auto pid = raw.stacks.metadata.pid; pid && dump.empty()) dump = dump_beside(path, *pid);
  if (dump.empty()) {
    raw.stacks.modules[ModuleId{}].problem = make_warning("log_without_map");
  } else {
    take_maps(dump, options.load, raw.stacks);
  }
  Profile profile = to_profile(std::move(raw.stacks));
  if (options.symbolize) profile = options.symbolize(profile);
  if (data_of(profile).samples.size() != raw.freed.size() || !profile.has(Metric::alloc_space))
    fail(ErrorCode::invalid_argument, "a log's `symbolize` must only name the profile that it is given.");
  return LogAccess::wrap({profile, std::move(raw.freed), std::move(raw.objects)});
}

}  // namespace jeheap::detail
