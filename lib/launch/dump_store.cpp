#include "launch/dump_store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <limits>

#include "analysis/memory_trend.hpp"
#include "analysis/steps.hpp"
#include "base/gap_mark.hpp"

namespace jeheap::detail {
namespace {

template <typename Number>
Number or_unlimited(Number limit) {
  return limit == 0 ? std::numeric_limits<Number>::max() : limit;
}

/// What it gained, or for one with no series all that it held.
std::uint64_t worth_of(const StoredProcess& process) {
  return process.largest_size - (process.dumps_in_step >= 2 ? process.first_size : 0);
}

/// Whether it has ended, and either was brief or is long gone. A service's last moments are not history yet.
bool is_history(const StoredProcess& process) {
  return process.ended &&
         (process.dumps_in_step < enough_dumps || Clock::now() - *process.ended > std::chrono::minutes(1));
}

bool thin_out(StoredProcess& process) {
  const std::size_t index =
      process.dumps.size() < 2 ? process.dumps.size() : choose_dump_to_drop(process.history, true);
  if (index == process.dumps.size()) return false;
  process.dumps[index].remove();
  process.dumps.erase(process.dumps.begin() + static_cast<std::ptrdiff_t>(index));
  process.history.erase(process.history.begin() + static_cast<std::ptrdiff_t>(index));
  return true;
}

bool remove_if_any(std::optional<WrittenFile>& file) {
  if (file) file->remove();
  return std::exchange(file, std::nullopt).has_value();
}

}  // namespace

std::uint64_t StoredProcess::bytes() const {
  std::uint64_t sum = map.bytes() + (peak ? peak->bytes : 0) + (log ? log->bytes : 0);
  for (const WrittenFile& dump : dumps) sum += dump.bytes;
  return sum;
}

DumpStore::DumpStore(std::filesystem::path directory, DumpLimits limits)
    : directory_(std::move(directory)),
      most_of_process_(or_unlimited(limits.files.value_or(DumpLimits::usual_files_of_process))),
      most_files_(or_unlimited(limits.files.value_or(DumpLimits::usual_files))),
      most_bytes_(or_unlimited(limits.bytes.value_or(limits.files ? 0 : DumpLimits::usual_bytes))) {}

StoredProcess& DumpStore::process(pid_t pid, std::uint64_t started, uid_t user) {
  const DumpWriter writer{directory_, "jeheap", static_cast<std::uint64_t>(pid)};
  return processes_.try_emplace({pid, started}, StoredProcess{writer, PerfMapCopy(directory_, pid, user)})
      .first->second;
}

void DumpStore::add_dump(StoredProcess& process, std::string_view dump, Trigger trigger, std::uint64_t size) {
  WrittenFile file = process.writer.store(dump, trigger.kind);
  has_dumps_ = true;
  if (!gap_mark_.empty()) std::filesystem::remove(std::exchange(gap_mark_, {}), no_throw());
  process.largest_size = std::max(process.largest_size, size);
  if (trigger.kind == by_peak.kind) {
    remove_if_any(process.peak);
    process.peak = std::move(file);
  } else {
    if (trigger.kind == by_exit.kind) process.ended = Clock::now();
    if (trigger.kind != by_exit.kind && process.dumps_in_step++ == 0) process.first_size = size;
    process.dumps.push_back(std::move(file));
    // Thinning would otherwise take first the dumps that somebody asked for, since they lie close to others.
    process.history.push_back({Clock::now(), trigger.kind == by_signal.kind});
  }
  if (process.dumps.size() > most_of_process_) thin_out(process);
  keep_within_limits();
}

void DumpStore::add_log(StoredProcess& process, std::string_view log) {
  const std::filesystem::path path = directory_ / fmt::format("jeheap.{}.json", process.writer.pid);
  write_atomically(path, log);
  process.log.emplace(path);
}

void DumpStore::catch_up(pid_t pid) {
  const auto after = processes_.lower_bound({pid + 1, 0});
  if (after != processes_.begin() && std::prev(after)->first.first == pid) std::prev(after)->second.map.catch_up();
}

bool DumpStore::has_series(pid_t pid) const {
  const auto after = processes_.lower_bound({pid + 1, 0});
  if (after == processes_.begin()) return false;
  const auto& [key, process] = *std::prev(after);
  return key.first == pid && !process.ended && process.dumps_in_step != 0;
}

void DumpStore::mark_gap() {
  if (has_dumps_) gap_mark_ = leave_gap_mark(directory_, static_cast<std::uint64_t>(getpid()));
}

void DumpStore::note_dropped(DumpFacts& facts) const {
  facts.dropped_processes = dropped_;
  facts.dropped_quiet_processes = dropped_quiet_;
}

void DumpStore::keep_within_limits() {
  struct Group {
    std::vector<Processes::iterator> members;
    std::size_t files = 0;
    std::uint64_t bytes = 0;
  };
  for (bool knows_who_ended = false;; knows_who_ended = true) {
    const auto size_at_peak = [](const auto& one) { return one.second.peak ? one.second.largest_size : 0; };
    const StoredProcess& highest = std::ranges::max_element(processes_, {}, size_at_peak)->second;
    Group current;
    Group history;
    for (auto one = processes_.begin(); one != processes_.end(); ++one) {
      const StoredProcess& process = one->second;
      const bool has_spared_peak = &process == &highest && process.peak;
      const std::size_t files = process.file_count() - (has_spared_peak ? 1 : 0);
      Group& group = is_history(process) ? history : current;
      if (files != 0) group.members.push_back(one);
      group.files += files;
      group.bytes += process.bytes() - (has_spared_peak ? process.peak->bytes : 0);
    }
    const std::size_t files = current.files + history.files;
    if (files <= 1 || (files <= most_files_ && current.bytes + history.bytes <= most_bytes_)) return;
    if (knows_who_ended) {
      // History may take a quarter of the room, and more only while nothing that runs needs it.
      const bool too_much_history = history.files > most_files_ / 4 || history.bytes > most_bytes_ / 4;
      make_room_among(
          (too_much_history && history.files != 0) || current.files == 0 ? history.members : current.members, highest);
      continue;
    }
    for (auto& [key, process] : processes_) {
      if (!process.ended && kill(key.first, 0) != 0 && errno == ESRCH) process.ended = Clock::now();
    }
  }
}

// Each process is first thinned to what a verdict needs. Then the one that gained least gives way.
void DumpStore::make_room_among(const std::vector<Processes::iterator>& group, const StoredProcess& highest) {
  const auto count_of_dumps = [](Processes::iterator one) { return one->second.dumps.size(); };
  StoredProcess& fullest = (*std::ranges::max_element(group, {}, count_of_dumps))->second;
  if (fullest.dumps.size() > enough_dumps + 1 && thin_out(fullest)) return;
  const Processes::iterator least =
      std::ranges::min(group, {}, [](Processes::iterator one) { return worth_of(one->second); });
  StoredProcess& process = least->second;
  const bool is_highest = &process == &highest && process.peak;
  if (!is_highest && process.file_count() > 1 && remove_if_any(process.peak)) return;
  if ((group.size() == 1 || is_highest) && thin_out(process)) return;
  std::optional<WrittenFile> spared = is_highest ? std::exchange(process.peak, std::nullopt) : std::nullopt;
  for (const WrittenFile& dump : std::exchange(process.dumps, {})) dump.remove();
  process.history.clear();
  remove_if_any(process.peak);
  remove_if_any(process.log);
  process.peak = std::move(spared);
  drop(least);
}

void DumpStore::drop(Processes::iterator one) {
  StoredProcess& process = one->second;
  const bool matters =
      process.dumps_in_step >= 2 && (!process.ended || static_cast<double>(worth_of(process)) > least_memory_change);
  if (matters && !std::exchange(process.was_dropped, true)) ++dropped_;
  if (!matters && process.ended) ++dropped_quiet_;
  if (process.peak) return;
  process.map.remove();
  if (process.ended) processes_.erase(one);
}

}  // namespace jeheap::detail
