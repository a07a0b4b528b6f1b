#include "process/opened_process.hpp"

#include <sys/stat.h>

#include <climits>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "process/core_target.hpp"
#include "process/running_target.hpp"
#include "runtime/label_reading.hpp"
#include "runtime/process_record.hpp"
#include "runtime/shared_state.hpp"

namespace jeheap::detail {
namespace {

constexpr std::string_view pid_mark = "pid:";

std::unique_ptr<Target> open_target(const std::string& input, const ProcessOptions& options) {
  if (std::string_view rest = input; consume(rest, pid_mark)) {
    const std::uint64_t pid = to_number(rest).value_or(0);
    if (pid == 0 || pid > INT_MAX)
      fail(ErrorCode::invalid_argument, "{}: that is not one process id. Write it as in pid:4711.", input);
    return open_running(static_cast<pid_t>(pid), input);
  }
  const Descriptor file = open_input(input);
  struct stat status = {};
  Pages image =
      fstat(file.get(), &status) == 0 ? Pages::of_file(file.get(), static_cast<std::size_t>(status.st_size)) : Pages();
  if (status.st_size > 0 && image.size() == 0 && errno == ENOMEM)
    fail(ErrorCode::io, "{}: there is no room to map its {}. That takes no memory, so raise ulimit -v.", input,
         format_bytes(static_cast<double>(status.st_size)));
  if (!starts_like_core(image.view()))
    fail(ErrorCode::not_a_profile, "{}: this is not a core file. Name an unpacked core, or a process as in pid:4711.",
         input);
  return std::make_unique<CoreTarget>(std::move(image), input, options, modification_time(file.get()));
}

std::unique_ptr<ModuleHistory> copy_history(const Target& target, std::uint64_t address) {
  const std::size_t count = std::min<std::size_t>(field_at<std::uint32_t>(target.bytes_at(address, 4), 0),
                                                  std::tuple_size_v<decltype(ModuleHistory::seen)>);
  if (count == 0) return nullptr;
  auto history = std::make_unique<ModuleHistory>();
  for (std::size_t i = 0; i < count; ++i) {
    const std::string bytes =
        target.bytes_at(address + offsetof(ModuleHistory, seen) + i * sizeof(SeenModule), sizeof(SeenModule));
    SeenModule& seen = history->seen[history->count++];
    bytes.copy(reinterpret_cast<char*>(&seen), bytes.size());
    // What the bytes say must be safe to use, whatever they are.
    seen.ready = field_at<char>(bytes, offsetof(SeenModule, ready)) == 1;
    seen.is_first_here = field_at<char>(bytes, offsetof(SeenModule, is_first_here)) == 1;
    seen.build_id_size = std::min<std::uint8_t>(seen.build_id_size, std::tuple_size_v<decltype(seen.build_id)>);
    seen.path.back() = '\0';
  }
  return history;
}

// Each of our libraries has a state, and only in the one that they share is anything filled in.
std::vector<std::uint64_t> shared_pointers(const OpenedProcess& process, std::size_t offset) {
  const std::string_view signature(reinterpret_cast<const char*>(&SharedState::known_signature), word_size);
  std::vector<std::uint64_t> pointers;
  for (const TargetModule& module : process.modules) {
    if (!module.is_program && !file_name(module.path).starts_with("libjeheap")) continue;
    for (const TargetModule::Segment& segment : module.segments) {
      const std::size_t at = segment.writable ? module.content(segment).find(signature) : std::string_view::npos;
      if (at != std::string_view::npos) pointers.push_back(process.target->word_at(segment.stored.start + at + offset));
    }
  }
  std::erase(pointers, 0);
  return pointers;
}

std::unique_ptr<ModuleHistory> find_history(const OpenedProcess& process) {
  for (const std::uint64_t address : shared_pointers(process, offsetof(SharedState, modules))) {
    if (auto history = copy_history(*process.target, address)) return history;
  }
  return nullptr;
}

ProcessView view_of(pid_t pid) {
  const std::string pids = ProcFolder::status_of(pid, "NSpid");
  const std::string users = ProcFolder::status_of(pid, "Uid");
  const ProcFolder folder(pid);
  const bool sees_ours = std::filesystem::equivalent(folder.path("root"), "/", no_throw()) &&
                         std::filesystem::equivalent(folder.path("ns/mnt"), "/proc/self/ns/mnt", no_throw());
  return {sees_ours ? "" : folder.path("root").native(), to_number(pids.substr(pids.rfind('\t') + 1)).value_or(pid),
          static_cast<std::uint32_t>(to_number(users.substr(0, users.find('\t'))).value_or(0))};
}

}  // namespace

bool names_process(const std::string& input) {
  constexpr std::size_t enough = 64;
  return input.starts_with(pid_mark) || starts_like_core(read_start(input, enough).value_or(""));
}

OpenedProcess::OpenedProcess(const std::string& input, const ProcessOptions& options)
    : OpenedProcess(open_target(input, options)) {}

OpenedProcess::OpenedProcess(std::unique_ptr<Target> opened)
    : target(std::move(opened)), modules(find_modules(*target)), heaps(find_heaps(*target, modules)) {}

void OpenedProcess::describe_labels(const std::set<std::uint32_t>& sets, DumpNotes& notes) const {
  for (const std::uint64_t table : shared_pointers(*this, offsetof(SharedState, labels))) {
    LabelReader([&](std::size_t offset, std::span<char> into) {
      target->bytes_at(table + offset, into.size()).copy(into.data(), into.size());
    }).describe(sets, notes);
  }
}

ProcessTrailer::ProcessTrailer(OpenedProcess& process) : history_(find_history(process)) {
  Target& target = *process.target;
  description.maps = target.read_mappings();
  target.describe(description.notes);
  // A library may have come or gone since the modules were listed.
  for (const TargetModule& module : find_modules(target)) {
    for (const TargetModule::Segment& segment : module.segments) {
      if (segment.executable && !module.build_id.empty())
        description.notes.build_ids[segment.range.start / target.page_size * target.page_size] = module.build_id;
    }
  }
  if (target.pid) view = view_of(*target.pid);
  if (history_)
    unloaded_.emplace(description, *history_,
                      target.pid ? std::filesystem::read_symlink(ProcFolder(*target.pid).path("cwd"), no_throw()) : "");
}

}  // namespace jeheap::detail
