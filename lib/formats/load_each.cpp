// Many files, directories and archives, to profiles in a fixed order.
#include <algorithm>
#include <condition_variable>
#include <jeheap/io.hpp>
#include <map>
#include <optional>
#include <set>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/gap_mark.hpp"
#include "base/parallel.hpp"
#include "base/perf_map_files.hpp"
#include "formats/folders.hpp"
#include "formats/formats.hpp"
#include "model/warnings.hpp"

namespace jeheap::detail {
namespace {

namespace fs = std::filesystem;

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

/// A file or a directory that is to be read.
struct Place {
  fs::path path;
  std::size_t argument;   ///< Which of the caller's inputs it came from.
  std::size_t depth = 0;  ///< How far below that it is.

  /// It was found in a directory, under a name that does not promise a profile.
  [[nodiscard]] bool is_optional() const { return depth > 0 && !is_named_like_profile(path.native()); }
};

// Folded stacks among dumps were most likely exported from them, and would count their memory again.
Profile unless_exported(const Profile& profile, const Place& file) {
  if (file.is_optional() && find_warning(profile.warning_details(), "folded_stacks") != nullptr)
    fail(ErrorCode::not_a_profile, "{}: folded stacks are read only if they are named.", file.path.string());
  return profile;
}

class BatchReader {
 public:
  BatchReader(const std::function<void(const Profile&)>& use, const BatchOptions& options)
      : use_(use), options_(options) {}

  /// Reads the files, and those in the directories. Returns what lies inside the directories that gave no profile.
  std::vector<Place> read_level(const std::vector<Place>& places) {
    std::vector<Place> files;
    std::vector<Place> below;
    for (const Place& place : places) {
      if (!fs::is_directory(place.path, no_throw())) {
        files.push_back(place);
        continue;
      }
      // A link may lead to a directory that is read anyway, or round in a circle.
      if (!visited_.emplace(place.argument, fs::canonical(place.path, no_throw())).second) continue;
      const Listing listing(place.path);
      for (const fs::path& path : listing.files) {
        const Place file{path, place.argument, place.depth + 1};
        (file.is_optional() && is_archive(file) ? below : files).push_back(file);
      }
      for (const fs::path& path : listing.directories) below.push_back({path, place.argument, place.depth + 1});
    }
    std::erase_if(files, [this](const Place& file) {
      const bool is_mark = warn_if_gap_mark(file.path);
      if (is_mark && file.depth == 0) arguments_with_profiles.insert(file.argument);
      return is_mark;
    });
    read_files(files);
    std::erase_if(below, [&](const Place& place) {
      const bool passed_over = with_profiles_.contains(place.path.parent_path());
      const bool is_input = std::ranges::count(places, place.path, &Place::path) != 0;
      if (passed_over && !is_input && (!fs::is_directory(place.path, no_throw()) || seems_to_hold_profiles(place.path)))
        warn(make_warning("folder_not_read", {{"folder", place.path.native()}}));
      return passed_over;
    });
    return below;
  }

  /// A pattern such as `*.heap` names a run's dumps, but not the mark that lies beside them.
  void look_for_gap_marks(const std::vector<fs::path>& inputs) const {
    std::map<fs::path, std::size_t> named;  // By directory.
    for (const fs::path& input : inputs) {
      const bool is_of_run = input.filename().native().starts_with("jeheap.") && is_named_like_profile(input.native());
      if (!is_of_run || ++named[input.parent_path()] != 2) continue;
      for (const fs::path& path : list_directory(input.parent_path() / "."))
        static_cast<void>(warn_if_gap_mark(input.parent_path() / path.filename()));
    }
  }

  std::set<std::size_t> arguments_with_profiles;

 private:
  [[nodiscard]] bool is_archive(const Place& file) const { return options_.unpack && needs_unpacker(file.path); }

  void warn(const Warning& warning) const {
    if (options_.on_warning) options_.on_warning(warning);
  }

  [[nodiscard]] bool warn_if_gap_mark(const fs::path& path) const {
    const bool is_mark = is_named_like_gap_mark(path);
    if (is_mark) warn(make_warning("run_incomplete", {{"file", path.native()}}));
    return is_mark;
  }

  void note_other(const fs::path& path) const {
    if (options_.on_other_file) options_.on_other_file(path);
  }

  void read_files(const std::vector<Place>& files) {
    Turns turns;
    in_parallel(files.size(), options_.threads, [&](std::size_t i) {
      const bool packed = is_archive(files[i]);
      std::optional<Profile> profile;
      std::exception_ptr failure;
      try {
        if (!packed) profile = unless_exported(load(files[i].path, options_.load), files[i]);
      } catch (...) {
        failure = std::current_exception();
      }
      turns.take(i, [&] {
        if (packed) failure = read_archive(files[i]);
        if (profile) use_(*profile);
        if (!failure || counts_as_unreadable(files[i], failure)) {
          arguments_with_profiles.insert(files[i].argument);
          with_profiles_.insert(files[i].path.parent_path());
        }
        if (options_.on_progress) options_.on_progress(i + 1, files.size());
      });
    });
  }

  /// False if the file was no profile and none was promised. It throws the failure unless the caller takes those.
  [[nodiscard]] bool counts_as_unreadable(const Place& file, const std::exception_ptr& failure,
                                          bool on_disk = true) const {
    try {
      std::rethrow_exception(failure);
    } catch (const Error& error) {
      if (on_disk && file.depth > 0 && !fs::exists(fs::symlink_status(file.path, no_throw()))) {
        warn(make_warning("file_vanished", {{"file", file.path.native()}}));
        return false;
      }
      // Below the top of a folder there may be anything, and much that is binary starts like a pprof file.
      if (file.is_optional() && (error.code() == ErrorCode::not_a_profile || file.depth > 1)) {
        note_other(file.path);
        return false;
      }
      if (!options_.on_unreadable) throw;
      options_.on_unreadable(error);
      return true;
    }
  }

  /// Returns why the archive itself could not be read, if it could not.
  std::exception_ptr read_archive(const Place& archive) {
    std::set<std::string> seen;
    bool had_profile = false;
    bool in_member = false;
    const auto wants = [&](const std::string& name, std::string_view start) {
      if (warn_if_gap_mark(archive.path / name)) return false;
      if (is_named_like_perf_map(name))
        warn(make_warning("perf_map_packed", {{"file", (archive.path / name).native()}}));
      return (name.empty() || !is_companion(name, start)) && seen.emplace(unpacked_name(name)).second;
    };
    const auto read_member = [&](const std::string& name, std::string_view bytes) {
      const Place member{name.empty() ? archive.path.native() : archive.path.native() + '/' + name, archive.argument,
                         name.empty() ? archive.depth : 2};
      in_member = true;
      std::optional<Profile> profile;
      try {
        profile = unless_exported(parse(bytes, member.path.native(), options_.load), member);
      } catch (const Error&) {
        had_profile = counts_as_unreadable(member, std::current_exception(), false) || had_profile;
      }
      if (profile) use_(*profile);
      had_profile = had_profile || profile;
      in_member = false;
    };
    try {
      options_.unpack(archive.path, options_.load.max_bytes, {wants, read_member});
      if (!had_profile)
        fail(ErrorCode::not_a_profile, "{}: the archive holds no heap dump or pprof file. Check what was packed.",
             archive.path.string());
    } catch (const Error&) {
      if (in_member) throw;
      return std::current_exception();
    }
    return nullptr;
  }

  const std::function<void(const Profile&)>& use_;
  const BatchOptions& options_;
  std::set<fs::path> with_profiles_;
  std::set<std::pair<std::size_t, fs::path>> visited_;  ///< By argument.
};

}  // namespace

void load_profiles(const std::vector<fs::path>& inputs, const std::function<void(const Profile&)>& use,
                   const BatchOptions& options) {
  std::vector<Place> places;
  places.reserve(inputs.size());
  for (const fs::path& input : inputs) places.push_back({input, places.size()});
  BatchReader reader(use, options);
  reader.look_for_gap_marks(inputs);
  while (!places.empty()) places = reader.read_level(places);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (reader.arguments_with_profiles.contains(i)) continue;
    fail(ErrorCode::not_a_profile,
         "{}: the directory holds no heap dump or pprof file. jemalloc writes dumps to "
         "the working directory, unless prof_prefix names another.",
         inputs[i].string());
  }
}

}  // namespace jeheap::detail
