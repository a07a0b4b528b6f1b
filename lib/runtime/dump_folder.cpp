#include "runtime/dump_folder.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "formats/dump_notes.hpp"
#include "runtime/dump_text.hpp"

namespace jeheap::detail {

namespace fs = std::filesystem;

DumpFolder::DumpFolder(const MonitorOptions& options) : options_(options) {
  // Absolute, since a daemon changes its working directory.
  std::error_code error;
  directory_ = fs::absolute(options.directory.empty() ? "." : options.directory, error);
  fs::create_directories(directory_, error);
  try_writing(directory_ / options.prefix, 0);
  // A container's process has the same pid after a restart, and must not overwrite the evidence of why it restarted.
  for (fs::directory_iterator entry(directory_, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    Metadata earlier;
    read_file_name(entry->path().native(), earlier);
    if (earlier.pid == getpid()) sequence_ = std::max(sequence_, earlier.sequence.value_or(0) + 1);
  }
}

fs::path DumpFolder::write(char kind, std::string_view trigger) {
  const std::lock_guard lock(mutex_);
  return store(capture_triggered(options_.capture, trigger).text(), kind, Keep::within_limits);
}

fs::path DumpFolder::store(std::string_view dump, char kind, Keep keep) {
  const std::string cause = kind == 'f' ? "f" : kind + std::to_string(sequence_);
  fs::path path = directory_ / fmt::format("{}.{}.{}.{}.heap", options_.prefix, getpid(), sequence_, cause);
  write_atomically(path, dump);
  ++sequence_;
  if (std::error_code gone; keep == Keep::latest_only) {
    fs::remove(std::exchange(latest_, path), gone);
    return path;
  }

  files_.push_back({path, dump.size()});
  bytes_ += dump.size();
  const auto too_much = [&] {
    return (options_.keep_files != 0 && files_.size() > options_.keep_files) ||
           (options_.keep_bytes != 0 && bytes_ > options_.keep_bytes);
  };
  for (std::error_code gone; files_.size() > 1 && too_much(); files_.pop_front()) {
    fs::remove(files_.front().path, gone);
    bytes_ -= files_.front().bytes;
  }
  return path;
}

}  // namespace jeheap::detail
