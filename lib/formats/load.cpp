#include <algorithm>
#include <condition_variable>
#include <jeheap/io.hpp>
#include <optional>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/parallel.hpp"
#include "base/perf_map_files.hpp"
#include "base/text.hpp"
#include "formats/dump_notes.hpp"
#include "formats/formats.hpp"
#include "formats/gzip.hpp"
#include "formats/heap_reader.hpp"
#include "formats/limits.hpp"
#include "formats/log_reader.hpp"
#include "formats/pprof.hpp"

namespace jeheap::detail {
namespace {

namespace fs = std::filesystem;

ProfileData read_unpacked(std::string_view bytes, const Metadata& origin, const LoadOptions& options) {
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
  ProfileData data =
      looks_like_pprof(bytes) ? read_pprof(bytes, origin, options.max_bytes) : read_heap_dump(bytes, origin, options);
  check_depth(data, options);
  return data;
}

Profile read_profile(std::string_view bytes, Metadata origin, const LoadOptions& options) {
  read_file_name(origin.source, origin);
  if (!is_gzip(bytes)) return to_profile(read_unpacked(bytes, origin, options));

  const Unpacked unpacked = gunzip(bytes, origin.source, options.max_bytes);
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

struct Input {
  fs::path path;
  bool optional;          // found in a directory, under a name that does not promise a profile
  std::size_t directory;  // which argument it came from
};

bool is_named_like_profile(const fs::path& path) {
  std::string_view name = path.native();
  if (name.ends_with(".gz")) name.remove_suffix(3);
  return name.ends_with(".heap") || name.ends_with(".pb") || name.ends_with(".pprof") || name.ends_with(".prof");
}

// These often sit beside dumps, and deserve no remark.
bool is_companion(const fs::path& path) {
  const std::optional<std::string> start = read_start(path, 400);
  return start &&
         (start->empty() || start->starts_with(elf_magic) || looks_like_log(*start) || is_named_like_perf_map(path));
}

std::vector<Input> list_inputs(const std::vector<fs::path>& arguments) {
  std::vector<Input> inputs;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    std::error_code error;
    if (!fs::is_directory(arguments[i], error)) {
      inputs.push_back({arguments[i], false, i});
      continue;
    }
    std::vector<fs::path> files;
    for (fs::directory_iterator entry(arguments[i], error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      std::error_code unreadable;
      const bool hidden = entry->path().filename().native().starts_with('.');
      const bool broken_link = !entry->exists(unreadable) && is_named_like_profile(entry->path());
      if (!hidden && (entry->is_regular_file(unreadable) || broken_link)) files.push_back(entry->path());
    }
    if (error) fail(ErrorCode::io, "{}: cannot list: {}.", arguments[i].string(), error.message());
    std::ranges::sort(files);
    for (const fs::path& file : files) {
      const bool optional = !is_named_like_profile(file);
      if (!optional || !is_companion(file)) inputs.push_back({file, optional, i});
    }
  }
  return inputs;
}

// Lets threads that finish in any order act in the order of their numbers.
class Turns {
 public:
  template <typename Action>
  void take(std::size_t turn, Action action) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return next_ == turn || abandoned_; });
    if (abandoned_) return;
    abandoned_ = true;  // stays so if the action throws
    changed_.notify_all();
    action();
    abandoned_ = false;
    ++next_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t next_ = 0;
  bool abandoned_ = false;
};

}  // namespace

Profile parse_profile(std::string_view bytes, std::string_view name, const LoadOptions& options) {
  if (bytes.size() > options.max_bytes) fail_too_large(name, options.max_bytes);
  Metadata origin;
  origin.source = name;
  return read_profile(bytes, std::move(origin), options);
}

Profile load_profile(const std::filesystem::path& path, const LoadOptions& options) {
  Metadata origin;
  origin.source = input_name(path);
  if (std::error_code ignored; path != "-" && std::filesystem::is_directory(path, ignored)) {
    fail(ErrorCode::invalid_argument, "{}: this is a directory. Read it with {}.", origin.source, option("load_each"));
  }
  const Descriptor file = open_input(path);
  origin.time = modification_time(file.get());
  const Buffer bytes = read_all(file.get(), origin.source, options.max_bytes);
  return read_profile(bytes.view(), std::move(origin), options);
}

void load_profiles(const std::vector<std::filesystem::path>& inputs, const std::function<void(const Profile&)>& use,
                   const BatchOptions& options) {
  const std::vector<Input> files = list_inputs(inputs);
  std::vector<bool> had_profile(inputs.size());
  const auto hand_over = [&](const Input& file, const std::optional<Profile>& profile,
                             const std::exception_ptr& failure) {
    if (profile) use(*profile);
    try {
      if (failure) std::rethrow_exception(failure);
    } catch (const Error& error) {
      if (file.optional && error.code() == ErrorCode::not_a_profile) {
        if (options.on_other_file) options.on_other_file(file.path);
        return;
      }
      if (!options.on_unreadable) throw;
      options.on_unreadable(error);
    }
    had_profile[file.directory] = true;
  };

  Turns turns;
  in_parallel(files.size(), options.threads, [&](std::size_t i) {
    std::optional<Profile> profile;
    std::exception_ptr failure;
    try {
      profile = load(files[i].path, options.load);
    } catch (...) {
      failure = std::current_exception();
    }
    turns.take(i, [&] {
      hand_over(files[i], profile, failure);
      if (options.on_progress) options.on_progress(i + 1, files.size());
    });
  });
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (had_profile[i]) continue;
    fail(ErrorCode::not_a_profile,
         "{}: the directory holds no heap dump or pprof file. jemalloc writes dumps to "
         "the working directory, unless prof_prefix names another.",
         inputs[i].string());
  }
}

}  // namespace jeheap::detail
