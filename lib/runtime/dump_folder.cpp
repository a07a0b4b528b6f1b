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

CaptureOptions DumpFolder::labelled(Trigger trigger) const {
  CaptureOptions capture = options_.capture;
  capture.labels.emplace("trigger", trigger.label);
  return capture;
}

fs::path DumpFolder::write(Trigger trigger) {
  const std::lock_guard lock(mutex_);
  // A threshold may be the last chance before the process is killed, and an exit should not be held up.
  const bool urgent = trigger.label == by_threshold.label || trigger.label == by_exit.label;
  const File file = store(capture_dump(labelled(trigger), urgent ? Survey::no : Survey::yes).text(), trigger.kind);
  bytes_ += file.bytes;
  files_.push_back(file);
  // Thinning would otherwise take first the dumps that somebody asked for, since they lie close to others.
  const bool asked_for = options_.thin_history && trigger.kind == by_signal.kind;
  history_.push_back({Clock::now(), asked_for || trigger.label == by_threshold.label});
  keep_within_limits();
  return file.path;
}

double DumpFolder::replace_peak(double at_least) {
  const std::lock_guard lock(mutex_);
  const MemoryFile dump = capture_dump(labelled(by_peak));
  const double bytes = profiled_bytes(dump.text());
  if (bytes < at_least) return bytes;
  if (const std::optional<File> lower = std::exchange(peak_, store(dump.text(), by_peak.kind))) lower->remove();
  return bytes;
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

void DumpFolder::keep_within_limits() {
  const auto too_much = [&] {
    return (options_.keep_files != 0 && files_.size() > options_.keep_files) ||
           (options_.keep_bytes != 0 && bytes_ > options_.keep_bytes);
  };
  while (files_.size() > 1 && too_much()) {
    const std::size_t index = choose_dump_to_drop(history_, options_.thin_history);
    if (index == files_.size()) return;
    files_[index].remove();
    bytes_ -= files_[index].bytes;
    files_.erase(files_.begin() + static_cast<std::ptrdiff_t>(index));
    history_.erase(history_.begin() + static_cast<std::ptrdiff_t>(index));
  }
}

void DumpFolder::File::remove() const {
  // If somebody has moved our file away, another writer may have been given its name.
  if (std::error_code gone; fs::last_write_time(path, gone) == written) fs::remove(path, gone);
}

}  // namespace jeheap::detail
