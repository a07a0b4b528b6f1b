#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <jeheap/allocation_log.hpp>
#include <jeheap/error.hpp>
#include <jeheap/profile.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace jeheap {
inline namespace v1 {

/// What to accept of one input.
struct LoadOptions {
  /// Read what there is of a cut file, with a warning, instead of throwing.
  bool allow_truncated = false;
  /// The most that one input may hold, once unpacked.
  std::size_t max_bytes = std::size_t{2} << 30U;
  /// The longest line of a dump, or value in a log.
  std::size_t max_line_bytes = std::size_t{16} << 20U;
  /// The most frames in one stack, inline frames included.
  std::size_t max_depth = 16'384;
  /// How deep a log's JSON may nest.
  std::size_t max_nesting = 64;
  /// Scale up the first allocation as if chance had picked it, as jeprof does. jemalloc always samples it.
  bool scale_first_sample = false;
};

/// Reads a jemalloc or gperftools dump, a symbolized dump, a pprof file or folded stacks, plain or gzipped. The content
/// decides which. The path `-` is standard input. Throws `Error` unless the whole file was understood.
JEHEAP_API Profile load(const std::filesystem::path& path, const LoadOptions& options = {});

/// As `load`, from memory. `name` stands for the input in messages.
JEHEAP_API Profile parse(std::string_view bytes, std::string_view name, const LoadOptions& options = {});

/// What an `Unpacker` does with the files in an archive. The one in a zstd file has an empty name.
struct ArchiveVisitor {
  /// Is shown a file's name and its first bytes, and says whether to unpack the rest.
  std::function<bool(const std::string& name, std::string_view start)> wants;
  /// Is given each file that was wanted, whole.
  std::function<void(const std::string& name, std::string_view bytes)> use;
};

/// Goes through a tar or zip archive or a zstd file. It throws `Error` if that is damaged, or if the files that are
/// wanted hold more than `max_bytes`. The tool does this with libarchive.
using Unpacker =
    std::function<void(const std::filesystem::path& archive, std::size_t max_bytes, const ArchiveVisitor& visitor)>;

/// How `load_each` goes through its inputs.
struct BatchOptions {
  LoadOptions load = {};  ///< For each file.
  /// How many files to parse at once. Above 1, threads run for the length of the call.
  unsigned threads = 1;
  /// If set, an unreadable input is passed here and left out. Otherwise it ends the call.
  std::function<void(const Error&)> on_unreadable = {};
  /// Told of each file in a directory that is left out because neither its content nor its name is a profile's.
  std::function<void(const std::filesystem::path&)> on_other_file = {};
  /// Told after each file.
  std::function<void(std::size_t done, std::size_t total)> on_progress = {};
  /// Told of what else is left out: a file that was deleted meanwhile, or a subdirectory with dumps of its own.
  std::function<void(const Warning&)> on_warning = {};
  /// Without it, archives and zstd files are not read.
  Unpacker unpack = {};
};

/// Loads files, and the files directly inside directories, and hands each profile to `use` in order. A directory that
/// holds none itself is then read through its subdirectories and archives, and one with none there either is an error.
/// A packed copy beside its original, and a link to a file that is read anyway, count once. Only a few profiles are in
/// memory at a time. Callbacks never overlap, but may run on any of the threads.
JEHEAP_API void load_each(const std::vector<std::filesystem::path>& inputs,
                          const std::function<void(const Profile&)>& use, const BatchOptions& options = {});

/// How to read a log, and name its frames.
struct LogOptions {
  LoadOptions load = {};  ///< Its limits apply to the log and to the dump.
  /// A dump of the same process, as a log has no memory map. By default, the latest beside the log that has its pid.
  std::filesystem::path maps_from = {};
  /// Names frames, usually by calling `Symbolizer::symbolize`.
  std::function<Profile(const Profile&)> symbolize = {};
  /// Keep each object, as `to_trace` needs. Otherwise memory follows the number of stacks, not the log's size.
  bool keep_objects = false;
};

/// Reads the JSON of jemalloc's `prof_log` or `prof_recent`, plain or gzipped. The path `-` is standard input. Throws
/// `Error` unless the whole file was understood.
JEHEAP_API AllocationLog load_log(const std::filesystem::path& path, const LogOptions& options = {});

/// What `save` and `serialize` can write.
enum class Format {
  pprof,       ///< Gzipped `profile.proto`. Read back, it gives the same figures and intervals.
  symbolized,  ///< A dump with its names, which jeprof reads with no binaries. It cannot hold a diff.
  folded,      ///< One line for each call path, as flame graph tools read it.
};

/// What to write.
struct SaveOptions {
  /// For formats that hold one metric, or open on one.
  Metric metric = Metric::inuse_space;
};

/// The profile as a file's content, without the allocator's frames.
JEHEAP_API std::string serialize(const Profile& profile, Format format, const SaveOptions& options = {});

/// Writes `serialize(profile, format)` to `path`, which afterwards holds either all of it or what it held before.
JEHEAP_API void save(const Profile& profile, const std::filesystem::path& path, Format format,
                     const SaveOptions& options = {});

}  // namespace v1
}  // namespace jeheap
