#include "launch/guest_reports.hpp"

#include <sys/stat.h>

#include "base/fail.hpp"
#include "formats/dump_notes.hpp"
#include "runtime/process_record.hpp"

namespace jeheap::detail {
namespace {

// A script may start the same few programs again and again, or ever new ones.
constexpr std::size_t most_messages = 12;
constexpr std::size_t most_unprofiled = 5;
constexpr std::size_t most_remembered = 10'000;

std::string as_the_kernel_names(std::string_view program) {
  constexpr std::size_t longest = 15;
  return std::string(file_name(program).substr(0, longest));
}

std::string name_of_process(pid_t pid) {
  const std::string name = ProcFolder(pid).read("comm");
  return name.substr(0, name.find('\n'));
}

// Anything but a regular file could keep the collector waiting.
Buffer sent_file(const Descriptor& file) {
  constexpr std::size_t largest = std::size_t{1} << 31U;
  if (!modification_time(file.get()) || lseek(file.get(), 0, SEEK_SET) != 0)
    fail(ErrorCode::io, "its dump did not reach the collector. Raise ulimit -n.");
  return read_all(file.get(), "its dump", largest);
}

std::string changes_between(const Environment& before, const Environment& after) {
  std::string changes;
  for (const std::string_view variable : watched_variables) {
    const auto old = before.find(std::string(variable));
    const auto fresh = after.find(std::string(variable));
    if (fresh == after.end() ? old == before.end() : old != before.end() && old->second == fresh->second) continue;
    if (!changes.empty()) changes += '\0';
    changes += fresh == after.end() ? std::string(variable) : fresh->first + '=' + fresh->second;
  }
  return changes;
}

}  // namespace

GuestReports::GuestReports(const Launch& launch, std::function<void(const std::string&)> warn)
    : variables_(launch.variables), warn_(std::move(warn)), store_(variables_.settings.directory, launch.limits) {
  if (launch.cause.empty()) return;
  causes_[as_the_kernel_names(launch.command[0])] = launch.cause;
  said_.insert(as_the_kernel_names(launch.command[0]));
}

std::string GuestReports::take(const ReceivedMessage& message, const ucred& peer) try {
  using Kind = RunMessage::Kind;
  const Kind kind = message.head.kind;
  if (kind == Kind::program) return prepare_program(message, peer);
  if (kind == Kind::dump) take_dump(message, peer);
  if (kind == Kind::log) store_.add_log(stored(peer), sent_file(message.file).view());
  if (kind == Kind::code_names) stored(peer).map.set_guest_names(sent_file(message.file).view());
  if (kind == Kind::notice) take_notice(static_cast<RunMessage::Notice>(message.head.detail), peer.pid);
  if (kind == Kind::failure) fail(ErrorCode::io, "{}", printable(message.text.substr(0, message.text.find('\0'))));
  if (kind == Kind::fill_maps && modification_time(message.file.get())) {
    const std::string maps = ProcFolder(peer.pid).read("maps");
    if (write(message.file.get(), maps.data(), maps.size()) != std::ssize(maps))
      fail(ErrorCode::io, "its memory map could not be passed to it. Raise ulimit -f.");
  }
  return {};
} catch (const Error& error) {
  note_unprofiled(peer.pid, name_of_process(peer.pid), error.what());
  return {};
}

void GuestReports::take_departure(pid_t pid) try { store_.catch_up(pid); } catch (const Error& error) {
  say_once("perf map", error.what());
}

StoredProcess& GuestReports::stored(const ucred& peer) {
  DumpFacts facts;
  ProcFolder(peer.pid).describe(facts);
  return store_.process(peer.pid, facts.started, peer.uid);
}

void GuestReports::take_dump(const ReceivedMessage& message, const ucred& peer) {
  const Buffer dump = sent_file(message.file);
  const std::string_view records = dump.view().substr(0, dump.view().rfind('\n' + std::string(notes_heading)));
  const Trigger trigger = run_triggers[message.head.detail % run_triggers.size()];
  DumpNotes notes;
  std::size_t stray_lines = 0;
  if (Lines lines(dump.view().substr(records.size()), "its dump"); lines.next()) read_notes(lines, notes, stray_lines);

  // The guest may have no /proc, and in a namespace of its own it knows other pids.
  const ProcFolder process(peer.pid);
  const std::uint64_t resident = process.resident_bytes();
  Metadata& metadata = notes.metadata;
  metadata.pid = peer.pid;
  metadata.labels = {{"run", std::to_string(variables_.settings.runner)}, {"trigger", std::string(trigger.label)}};
  if (metadata.memory && resident != 0) metadata.memory->rss = resident;
  if (metadata.memory && metadata.memory->rss == 0) metadata.memory.reset();
  process.describe(notes.facts);
  // An exit should not be held up, and a peak is not part of a series.
  if (trigger.kind == by_timer.kind || trigger.kind == by_signal.kind) process.survey(notes.facts);
  notes.facts.unprofiled = unprofiled_;
  store_.note_dropped(notes.facts);

  std::vector<MapPrefix> maps;
  for (std::string_view rest = message.text.substr(0, message.text.find('\0'));
       const auto pid = to_number(take_word(rest));)
    maps.push_back({*pid, to_number(take_word(rest)).value_or(0)});
  StoredProcess& files = store_.process(peer.pid, notes.facts.started, peer.uid);
  files.map.follow(maps);
  store_.add_dump(files, std::string(records) + format_notes(notes), trigger,
                  std::max(resident, metadata.memory ? metadata.memory->allocated : 0));
}

void GuestReports::take_notice(RunMessage::Notice notice, pid_t pid) {
  const std::string name = name_of_process(pid);
  if (notice == RunMessage::filters_calls) {
    const std::string& cause = causes_[name] =
        "it filters its own system calls with seccomp, and ours could kill it, so there are no dumps from then on. "
        "Turn its sandbox off.";
    say_once(name, fmt::format("{} cannot be profiled further: {}", name, cause));
    // Its last dump then says so itself. Many a brief program sandboxes itself, and leaves no gap that matters.
    if (store_.has_series(pid)) note_unprofiled(pid, name, cause);
  }
  if (notice == RunMessage::deep_binding) {
    causes_.try_emplace("(deep binding)");
    say_once("deep binding",
             name +
                 " loads a library with RTLD_DEEPBIND. That library gets the C library's malloc, so its memory is not "
                 "profiled, and the program crashes if one side frees what the other allocated. Any preloaded "
                 "allocator does that. Load it without that flag, or link it with -ljemalloc.");
  }
  if (notice == RunMessage::recursion_error) {
    say_once("recursion",
             fmt::format("the trampolines that name Python's functions make each call take room in C too, which can "
                         "cause this RecursionError. If it does not happen without jeheap, set {} to none.",
                         option("LaunchOptions::runtime")));
  }
}

const ProgramTraits& GuestReports::traits_of(const Descriptor& file, const ucred& peer,
                                             const Environment& environment) {
  struct stat status = {};
  fstat(file.get(), &status);
  if (traits_.size() >= most_remembered) traits_.clear();
  const auto [known, added] =
      traits_.try_emplace({status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec, peer.uid});
  if (added)
    known->second = judge_command(fmt::format("/proc/{}/fd/{}", getpid(), file.get()), peer.uid,
                                  peer.uid == getuid() ? &environment : nullptr);
  return known->second;
}

std::string GuestReports::prepare_program(const ReceivedMessage& message, const ucred& peer) {
  std::string_view words = message.text;
  const std::string name(take_until(words, '\0'));
  const Environment before = parse_environment(words);
  const auto own = before.find(RunSettings::variable);
  if (own != before.end() && own->second != variables_.settings.encoded()) return {};
  Environment after = before;
  std::string cause;
  // A login clears the environment as a matter of course. Anything else that clears it may depend on that.
  const bool is_login = (message.head.detail & RunMessage::changed_user) != 0;
  if ((message.head.detail & RunMessage::cannot_load_guest) != 0) {
    variables_.withdraw(after);
    cause = "it is started as a user, or in a root, that cannot read jeheap's library. Install jeheap where it can.";
  } else if (!is_login && (own == before.end() || !before.contains("LD_PRELOAD"))) {
    cause =
        "it is started with an environment from which LD_PRELOAD or JEHEAP_RUN has been removed. Have its parent pass "
        "them on, with MALLOC_CONF.";
  } else {
    cause = variables_.apply(traits_of(message.file, peer, before), after);
    // Only part of its heap is lost then, so it will have a guest, and never be found silent.
    if (const auto& traits = traits_of(message.file, peer, before);
        !cause.empty() && !traits.obstacle && traits.own_jemalloc)
      say_once(name, fmt::format("{} cannot be profiled in full: {}", name, cause));
  }
  if (!cause.empty()) {
    if (causes_.size() < most_remembered) causes_[as_the_kernel_names(name)] = cause;
    say_once(name, fmt::format("{} cannot be profiled: {}", name, cause));
  }
  return changes_between(before, after);
}

void GuestReports::note_silent(pid_t pid, const std::string& name) {
  const auto known = causes_.find(name);
  note_unprofiled(pid, name,
                  known != causes_.end() ? known->second
                                         : "jeheap's library is not running in it. Its parent may have changed "
                                           "LD_PRELOAD, or not be profiled itself. Ask `jeheap doctor` about its pid.");
}

void GuestReports::note_unprofiled(pid_t pid, const std::string& name, const std::string& cause) {
  if (unprofiled_.size() < most_unprofiled &&
      unprofiled_.try_emplace(static_cast<std::uint64_t>(pid), UnprofiledProcess{name, cause}).second)
    store_.mark_gap();
  say_once(name, fmt::format("{} (pid {}) is not being profiled: {}", name, pid, cause));
}

void GuestReports::say_once(const std::string& topic, const std::string& message) {
  if (said_.size() < most_messages && said_.insert(as_the_kernel_names(topic)).second) warn_(printable(message));
}

DumpFacts GuestReports::missed() const {
  DumpFacts facts;
  facts.unprofiled = unprofiled_;
  store_.note_dropped(facts);
  return facts;
}

}  // namespace jeheap::detail
