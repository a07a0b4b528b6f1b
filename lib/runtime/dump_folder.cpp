#include "runtime/dump_folder.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "formats/dump_notes.hpp"

namespace jeheap::detail {

namespace fs = std::filesystem;

DumpFolder::DumpFolder(FolderOptions options) : options_(std::move(options)) {
  // The path is made absolute, since a daemon changes its working directory.
  fs::path& directory = options_.directory =
      fs::absolute(options_.directory.empty() ? "." : options_.directory, no_throw());
  fs::create_directories(directory, no_throw());
  try_writing(directory / options_.prefix, 0);
  writer_ = {directory, options_.prefix, static_cast<std::uint64_t>(getpid())};
  // A container's process has the same pid after a restart, and its dumps should follow those of the last.
  for (const fs::path& file : list_directory(directory)) {
    Metadata earlier;
    read_file_name(file.native(), earlier);
    if (earlier.pid == getpid()) writer_.sequence = std::max(writer_.sequence, earlier.sequence.value_or(0) + 1);
  }
}

fs::path DumpFolder::write(Trigger trigger) {
  const std::lock_guard lock(mutex_);
  CaptureOptions capture = options_.capture;
  capture.labels.emplace("trigger", trigger.label);
  // A threshold may be the last chance before the process is killed.
  const Survey survey = trigger.label == by_threshold.label ? Survey::no : Survey::yes;
  const WrittenFile file = writer_.store(capture_dump(capture, options_.read_ages, survey).text(), trigger.kind);
  bytes_ += file.bytes;
  files_.push_back(file);
  // Thinning would otherwise take first the dumps that somebody asked for, since they lie close to others.
  const bool asked_for = options_.thin_history && trigger.kind == by_signal.kind;
  history_.push_back({Clock::now(), asked_for || trigger.label == by_threshold.label});
  keep_within_limits();
  return file.path;
}

void DumpFolder::spare(const fs::path& file) {
  const std::lock_guard lock(mutex_);
  if (overdue_) overdue_->remove();
  overdue_.reset();
  spared_ = file;
}

void DumpFolder::keep_within_limits() {
  const auto too_much = [&] {
    return (options_.keep_files != 0 && files_.size() > options_.keep_files) ||
           (options_.keep_bytes != 0 && bytes_ > options_.keep_bytes);
  };
  while (files_.size() > 1 && too_much()) {
    const std::size_t index = choose_dump_to_drop(history_, options_.thin_history);
    if (index == files_.size()) return;
    if (files_[index].path == spared_)
      overdue_ = files_[index];
    else
      files_[index].remove();
    bytes_ -= files_[index].bytes;
    files_.erase(files_.begin() + static_cast<std::ptrdiff_t>(index));
    history_.erase(history_.begin() + static_cast<std::ptrdiff_t>(index));
  }
}

}  // namespace jeheap::detail
