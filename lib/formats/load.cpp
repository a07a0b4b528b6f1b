#include <sys/stat.h>

#include <algorithm>
#include <jeheap/io.hpp>
#include <utility>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "formats/dump_notes.hpp"
#include "formats/folded_reader.hpp"
#include "formats/folders.hpp"
#include "formats/formats.hpp"
#include "formats/gzip.hpp"
#include "formats/heap_reader.hpp"
#include "formats/limits.hpp"
#include "formats/log_reader.hpp"
#include "formats/pprof.hpp"
#include "formats/text_repair.hpp"

namespace jeheap::detail {
namespace {

namespace fs = std::filesystem;

ProfileData read_text(std::string_view text, const Metadata& origin, const LoadOptions& options) {
  try {
    return read_heap_dump(text, origin, options);
  } catch (const Error& error) {
    std::optional<ProfileData> folded =
        error.code() == ErrorCode::not_a_profile ? read_folded(text, origin, options) : std::nullopt;
    if (!folded) throw;
    return std::move(*folded);
  }
}

void refuse_other_kinds(std::string_view bytes, const Metadata& origin) {
  if (starts_like_core(bytes)) {
    fail(ErrorCode::not_a_profile, "{}: this is a core. Unpack it to a file of its own, and read that with {}.",
         origin.source, option("load_process"));
  }
  if (bytes.starts_with(elf_magic)) {
    fail(ErrorCode::not_a_profile,
         "{}: this is a program, not a heap dump. A dump names its own programs; to use a copy, "
         "pass it with {}.",
         origin.source, option("SymbolizerOptions::binaries"));
  }
  if (looks_like_log(bytes)) {
    fail(ErrorCode::not_a_profile, "{}: this is an allocation log, not a heap dump. Read it with {}.", origin.source,
         option("load_log"));
  }
}

/// Refuses an input that is still arriving, as soon as it is plain that no repair would make it a profile.
OnGrowth early_refusal(const Metadata& origin, const LoadOptions& options) {
  return [&, line_start = std::size_t{0}](std::string_view so_far) mutable {
    if (so_far.size() - line_start <= options.max_line_bytes) return;
    refuse_other_kinds(so_far, origin);
    if (is_gzip(so_far) || looks_like_pprof(so_far) || looks_packed(so_far)) return;
    const std::string_view rest = so_far.substr(line_start);
    std::size_t last_end = 0;
    for (const std::string_view end : {"\n", "\r", "\\n", "#012"}) last_end = std::max(last_end, rest.rfind(end) + 1);
    line_start += last_end;
    if (so_far.size() - line_start <= options.max_line_bytes) return;
    // In a directory, any large file may have such a line.
    fail_long_line(find_dump_start(so_far) == std::string_view::npos ? ErrorCode::not_a_profile : ErrorCode::too_large,
                   so_far.substr(0, line_start), origin.source, options);
  };
}

ProfileData read_unpacked(std::string_view bytes, const Metadata& origin, const LoadOptions& options) {
  refuse_other_kinds(bytes, origin);
  try {
    ProfileData data =
        looks_like_pprof(bytes) ? read_pprof(bytes, origin, options.max_bytes) : read_text(bytes, origin, options);
    check_depth(data, options);
    return data;
  } catch (const Error&) {
    // A tar archive of one dump reads as that dump, so this is asked only now.
    if (!looks_packed(bytes)) throw;
    fail(ErrorCode::not_a_profile, "{}: this is an archive, or is packed. Unpack it, or give it to the tool as a file.",
         origin.source);
  }
}

Profile read_profile(std::string_view bytes, const Metadata& origin, const LoadOptions& options) {
  if (!is_gzip(bytes)) return to_profile(read_unpacked(bytes, origin, options));

  const Unpacked unpacked = gunzip(bytes, origin.source, options.max_bytes, early_refusal(origin, options));
  const std::string_view text = unpacked.bytes.view();
  if (unpacked.complete) return to_profile(read_unpacked(text, origin, options));
  if (looks_like_pprof(text) || text.empty())
    fail(ErrorCode::truncated, "{}: the gzip stream is truncated. Copy or save it again.", origin.source);
  const auto line = std::ranges::count(text, '\n') + 1;
  if (!options.allow_truncated)
    fail(ErrorCode::truncated, "{}: line {}: the gzip stream is truncated. {}", origin.source, line,
         truncation_remedy());
  ProfileData data = read_unpacked(text, origin, options);
  data.warnings.add("gzip_truncated", {{"file", origin.source}, {"line", line}});
  return to_profile(std::move(data));
}

}  // namespace

Profile parse_profile(std::string_view bytes, std::string_view name, const LoadOptions& options) {
  if (bytes.size() > options.max_bytes) fail_too_large(name, options.max_bytes);
  Metadata origin;
  origin.source = name;
  read_file_name(name, origin);
  return read_profile(bytes, origin, options);
}

Profile load_profile(const std::filesystem::path& path, const LoadOptions& options) {
  Metadata origin;
  origin.source = input_name(path);
  if (path != "-" && std::filesystem::is_directory(path, no_throw())) {
    fail(ErrorCode::invalid_argument, "{}: this is a directory. Read it with {}.", origin.source, option("load_each"));
  }
  const Descriptor file = open_input(path);
  origin.time = modification_time(file.get());
  const bool can_be_read_again = origin.time && lseek(file.get(), 0, SEEK_CUR) == 0;
  read_file_name(origin.source, origin);
  if (can_be_read_again) {
    if (struct stat status = {}; fstat(file.get(), &status) == 0 && std::cmp_greater(status.st_size, options.max_bytes))
      fail_too_large(origin.source, options.max_bytes);
    if (std::optional<ProfileData> data = read_flawless_dump(file.get(), origin, options)) {
      check_depth(*data, options);
      return to_profile(std::move(*data));
    }
    lseek(file.get(), 0, SEEK_SET);
  }
  const Buffer bytes = read_all(file.get(), origin.source, options.max_bytes, early_refusal(origin, options));
  return read_profile(bytes.view(), origin, options);
}

}  // namespace jeheap::detail
