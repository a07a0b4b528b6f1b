#include "watch/dump_feed.hpp"

#include "analysis/label_selection.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "formats/folders.hpp"
#include "process/heap_reading.hpp"
#include "runtime/process_record.hpp"

namespace jeheap::detail {

DumpFeed::DumpFeed(std::string input, FeedOptions options) : input_(std::move(input)), options_(std::move(options)) {
  const bool is_directory = std::filesystem::is_directory(input_, no_throw());
  if (!is_directory && !options_.fetch && !input_.starts_with("pid:")) {
    fail(ErrorCode::invalid_argument,
         "{}: this is no directory. Name one that is filling with dumps, a URL, or a process as in pid:4711.", input_);
  }
  if (options_.keep_in.empty()) return;
  if (is_directory)
    fail(ErrorCode::invalid_argument, "{}: its dumps are kept already. Name no other directory for them.", input_);
  std::filesystem::create_directories(options_.keep_in, no_throw());
  try_writing(options_.keep_in / "jeheap.heap", 0);
  store_.emplace(options_.keep_in, options_.limits);
}

void DumpFeed::keep(const Profile& dump, const std::function<std::string()>& text) {
  if (!store_) return;
  const auto pid = static_cast<pid_t>(dump.metadata().pid.value_or(0));
  store_->add_dump(store_->process(pid, data_of(dump).facts.started, getuid()), text(), by_timer, 0);
}

std::optional<Profile> DumpFeed::read_process() {
  const auto is_gone = [this] {
    DumpFacts now;
    const ProcFolder folder(static_cast<pid_t>(identity_->first));
    folder.describe(now);
    return has_ended_ = now.started != identity_->second || folder.resident_bytes() == 0;
  };
  if (identity_ && is_gone()) return std::nullopt;
  try {
    const ProcessDump dump = read_process_heap(input_, options_.process);
    const DumpNotes& notes = dump.process.notes;
    identity_ = {notes.metadata.pid.value_or(0), notes.facts.started};
    paused_seconds_ = dump.paused_seconds;
    Profile profile = dump.profile();
    keep(profile, [&] { return dump.text(); });
    return profile;
  } catch (const Error&) {
    if (!identity_ || !is_gone()) throw;
    return std::nullopt;
  }
}

// `run` thins its directory, so what has gone from it is forgotten too.
std::vector<std::filesystem::path> DumpFeed::new_files() {
  const std::vector<std::filesystem::path> all = Listing(input_).files;
  std::vector<std::pair<std::filesystem::file_time_type, std::filesystem::path>> by_time;
  for (const std::filesystem::path& file : all) {
    if (!seen_.contains(file) && is_named_like_profile(file.native()))
      by_time.emplace_back(std::filesystem::last_write_time(file, no_throw()), file);
  }
  seen_ = {all.begin(), all.end()};
  std::ranges::sort(by_time);
  return transformed(by_time, [](const auto& one) { return one.second; });
}

void DumpFeed::poll(const std::function<void(const Profile&)>& use,
                    const std::function<void(const Error&)>& on_unreadable) {
  const InputOptions& reading = options_.reading;
  const auto offer = [&](const Profile& dump) {
    const bool is_wanted =
        reading.program.empty() || reading.program == dump.name() || reading.program == program_name(dump.program());
    if (is_wanted && !rules_out_dump(reading.query, data_of(dump))) use(reading.symbolize(dump, {}));
  };
  if (options_.fetch) {
    const std::string bytes = options_.fetch();
    const Profile dump = parse(bytes, input_, reading.load);
    keep(dump, [&] { return std::string(bytes); });
    return offer(dump);
  }
  if (input_.starts_with("pid:")) {
    if (const std::optional<Profile> dump = read_process()) offer(*dump);
    return;
  }
  for (const std::filesystem::path& file : new_files()) {
    try {
      offer(load(file, reading.load));
    } catch (const Error& error) {
      // jemalloc writes its own dumps in place, so one that is cut may be whole by the next look.
      if (error.code() == ErrorCode::truncated) seen_.erase(file);
      if (std::filesystem::exists(file, no_throw())) on_unreadable(error);
    }
  }
}

}  // namespace jeheap::detail
