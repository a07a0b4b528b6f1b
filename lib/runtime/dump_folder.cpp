#include "runtime/dump_folder.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "formats/dump_notes.hpp"
#include "runtime/dump_text.hpp"

namespace jeheap::detail {

namespace fs = std::filesystem;

DumpFolder::DumpFolder(FolderOptions options) : options_(std::move(options)) {
  // The path is made absolute, since a daemon changes its working directory.
  std::error_code error;
  fs::path& directory = options_.directory = fs::absolute(options_.directory.empty() ? "." : options_.directory, error);
  fs::create_directories(directory, error);
  try_writing(directory / options_.prefix, 0);
  // A container's process has the same pid after a restart, and its dumps should follow those of the last.
  for (fs::directory_iterator entry(directory, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    Metadata earlier;
    read_file_name(entry->path().native(), earlier);
    if (earlier.pid == getpid()) sequence_ = std::max(sequence_, earlier.sequence.value_or(0) + 1);
  }
}

fs::path DumpFolder::write(Trigger trigger) {
  const std::lock_guard lock(mutex_);
  CaptureOptions capture = options_.capture;
  capture.labels.emplace("trigger", trigger.label);
  const File file = store(capture_dump(capture).text(), trigger.kind);
  if (!options_.keep_one_peak || trigger.label != by_peak.label)
    keep_within_limits(file);
  else if (const std::optional<File> lower = std::exchange(peak_, file))
    lower->remove();
  return file.path;
}

fs::path DumpFolder::path_for(char kind) const {
  const std::string cause = kind == by_exit.kind ? std::string(1, kind) : kind + std::to_string(sequence_);
  return options_.directory / fmt::format("{}.{}.{}.{}.heap", options_.prefix, getpid(), sequence_, cause);
}

DumpFolder::File DumpFolder::store(std::string_view dump, char kind) {
  std::error_code unknown;
  const auto is_taken = [&] {
    return std::ranges::any_of(std::array{by_timer, by_signal, by_peak, by_exit}, [&](Trigger any) {
      return fs::exists(fs::symlink_status(path_for(any.kind), unknown));
    });
  };
  for (;; ++sequence_) {
    const fs::path path = path_for(kind);
    const fs::path claim = options_.directory / fmt::format(".{}.{}.{}.tmp", options_.prefix, getpid(), sequence_);
    if (!write_under_claim(claim, path, dump, is_taken)) continue;
    ++sequence_;
    return {path, dump.size(), fs::last_write_time(path, unknown)};
  }
}

void DumpFolder::keep_within_limits(File newest) {
  bytes_ += newest.bytes;
  files_.push_back(std::move(newest));
  const auto too_much = [&] {
    return (options_.keep_files != 0 && files_.size() > options_.keep_files) ||
           (options_.keep_bytes != 0 && bytes_ > options_.keep_bytes);
  };
  for (; files_.size() > 1 && too_much(); files_.pop_front()) {
    files_.front().remove();
    bytes_ -= files_.front().bytes;
  }
}

void DumpFolder::File::remove() const {
  // If somebody has moved our file away, another writer may have been given its name.
  if (std::error_code gone; fs::last_write_time(path, gone) == written) fs::remove(path, gone);
}

}  // namespace jeheap::detail
