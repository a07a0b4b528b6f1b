#include "runtime/process_record.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <fcntl.h>
#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"

namespace jeheap::detail {
namespace {

constexpr std::size_t longest_process_name = 60;
constexpr std::size_t most_mappings = 8;
constexpr std::size_t most_children = 1000;
constexpr std::uint64_t largest_surveyed = std::uint64_t{2} << 30U;

// From a line such as `RssFile:   120 kB`.
std::optional<std::uint64_t> bytes_after(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(key);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + key.size());
  return 1024 * to_number(take_word(text)).value_or(0);
}

// Fields are numbered as in proc(5). The second is the name, which may hold blanks and brackets.
std::string_view stat_field(std::string_view stat, int number) {
  stat.remove_prefix(stat.rfind(')') + 1);
  for (int field = 3; field < number; ++field) take_word(stat);
  return take_word(stat);
}

std::uint64_t start_time_in(std::string_view stat) {
  constexpr int start_time_field = 22;
  return to_number(stat_field(stat, start_time_field)).value_or(0);
}

std::uint64_t resident_bytes_in(std::string_view statm) {
  take_word(statm);
  return to_number(take_word(statm)).value_or(0) * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
}

std::uint64_t parse_own_file(const char* path, std::uint64_t (*parse)(std::string_view)) {
  std::array<char, 1024> text = {};
  const Descriptor file(open(path, O_RDONLY | O_CLOEXEC));
  const ssize_t size = file ? read(file.get(), text.data(), text.size()) : 0;
  return parse({text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))});
}

bool runs_scripts(std::string_view program) {
  return is_one_of(
      program.substr(0, program.find_first_of("0123456789")),
      {"python", "pypy", "node", "nodejs", "java", "ruby", "perl", "php", "lua", "luajit", "sh", "bash", "dash"});
}

// The script, module, class or jar among an interpreter's arguments, or nothing.
std::string_view find_script(std::string_view arguments) {
  constexpr auto take_a_value = std::to_array<std::string_view>({"-X", "-W", "-r", "-o", "--require", "--import", "-cp",
                                                                 "-classpath", "--class-path", "--module-path",
                                                                 "--add-opens", "--add-exports", "--add-modules"});
  while (!arguments.empty()) {
    const std::string_view word = take_until(arguments, '\0');
    // What follows a flag such as -c is the program's own text.
    if (!word.starts_with('-')) return word.find_first_of(" \n;(=") == std::string_view::npos ? file_name(word) : "";
    if (word == "-" || word == "--eval" || (word.size() <= 3 && (word.ends_with('c') || word.ends_with('e')))) break;
    if (std::ranges::count(take_a_value, word) != 0) take_until(arguments, '\0');
  }
  return {};
}

/// One entry of smaps.
struct Region {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::string_view modes;
  std::string_view name;
  std::uint64_t used = 0;

  /// Takes it from the front of the text.
  explicit Region(std::string_view& smaps) {
    const std::string_view entry = smaps.substr(0, smaps.find("\nVmFlags:"));
    smaps.remove_prefix(std::min(smaps.size(), entry.size() + 1));
    take_until(smaps, '\n');
    std::string_view line = entry.substr(0, entry.find('\n'));
    start = to_number(take_until(line, '-'), 16).value_or(0);
    end = to_number(take_word(line), 16).value_or(0);
    modes = take_word(line);
    take_word(line);
    const std::string_view device = take_word(line);
    take_word(line);
    name = trim(line);
    // Shared memory is on a device with no disk. Of any other file, only the pages that were copied on a write count.
    const bool shared_memory = modes.ends_with('s') && (device == "00:01" || name.starts_with("/dev/shm/"));
    used = bytes_after(entry, shared_memory ? "\nRss:" : "\nAnonymous:").value_or(0) +
           bytes_after(entry, "\nSwap:").value_or(0);
  }

  [[nodiscard]] std::uint64_t size() const { return end - start; }
};

}  // namespace

void name_process(std::string_view command_line, DumpFacts& facts) {
  std::string_view first = trim(take_until(command_line, '\0'));
  // A server writes over its arguments, as in `nginx: worker process` or `redis-server *:6379`.
  if (const std::size_t colon = first.find(": "); colon != std::string_view::npos) {
    facts.name = file_name(first.substr(0, colon)).substr(0, longest_process_name);
    facts.title = trim(first.substr(0, std::min({first.find(" /"), first.find(" -"), longest_process_name})));
    return;
  }
  if (contains(first, " ") && !std::filesystem::exists(first, no_throw())) first = take_word(first);
  facts.name = file_name(first);
  if (const std::string_view script = runs_scripts(facts.name) ? find_script(command_line) : ""; !script.empty())
    (facts.name += ' ') += script;
  facts.name.resize(std::min(facts.name.size(), longest_process_name));
}

void tally_mappings(std::string_view smaps, std::uint64_t largest_stack, DumpFacts& facts) {
  constexpr std::uint64_t largest_guard = 64 * 1024;
  std::uint64_t stacks = 0;
  for (std::uint64_t guard_end = 0; !smaps.empty();) {
    const Region region(smaps);
    // A thread's stack has no name, but lies right above a guard that nothing may touch.
    const bool above_guard = region.name.empty() && region.start == guard_end && region.size() <= largest_stack;
    if (region.name == "[stack]" || above_guard) {
      stacks += region.used;
    } else if (!region.name.empty()) {
      MappingUse& use = facts.mappings[std::string(region.name)];
      use = {use.size + region.size(), use.used + region.used};
    }
    if (region.modes == "---p" && region.name.empty() && region.size() <= largest_guard) guard_end = region.end;
  }
  facts.stacks = stacks;
  std::vector<std::pair<std::string, MappingUse>> by_use(facts.mappings.begin(), facts.mappings.end());
  std::ranges::stable_sort(by_use, std::greater(), [](const auto& mapping) { return mapping.second.used; });
  by_use.resize(std::min(by_use.size(), most_mappings));
  facts.mappings = {by_use.begin(), by_use.end()};
}

ProcFolder::ProcFolder(pid_t pid) : process_(fmt::format("/proc/{}", pid)), thread_(process_) {
  if (resident_bytes() != 0) return;
  for (const pid_t thread : threads_of(pid)) {
    thread_ = process_ / "task" / std::to_string(thread);
    if (resident_bytes() != 0) return;
  }
}

std::vector<pid_t> ProcFolder::threads_of(pid_t pid) {
  return transformed(list_directory(fmt::format("/proc/{}/task", pid)), [](const std::filesystem::path& task) {
    return static_cast<pid_t>(to_number(task.filename().native()).value_or(0));
  });
}

std::string ProcFolder::status_of(pid_t id, std::string_view field) {
  const std::string status = read_if_present(fmt::format("/proc/{}/status", id)).value_or("");
  return std::string(trim(find_value(status, field, '\n', ':').value_or("")));
}

std::string ProcFolder::read(std::string_view name) const { return read_if_present(path(name)).value_or(""); }

std::uint64_t ProcFolder::resident_bytes() const { return resident_bytes_in(read("statm")); }

std::uint64_t own_resident_bytes() { return parse_own_file("/proc/thread-self/statm", resident_bytes_in); }
std::uint64_t own_start_time() { return parse_own_file("/proc/self/stat", start_time_in); }

std::map<std::uint64_t, std::string> ProcFolder::children() const {
  std::map<std::uint64_t, std::string> names;
  for (const std::filesystem::path& task : list_directory(process_ / "task")) {
    const std::string pids = read_if_present(task / "children").value_or("");
    for (std::string_view rest = pids; const std::optional<std::uint64_t> pid = to_number(take_word(rest));) {
      const std::string stat = read_if_present(fmt::format("/proc/{}/stat", *pid)).value_or("");
      const std::size_t name = stat.find('(') + 1;
      // A process whose main thread has exited shows as a zombie while its other threads run.
      constexpr int threads_field = 20;
      if (name != 0 && (stat_field(stat, 3) != "Z" || stat_field(stat, threads_field) != "1"))
        names[*pid] = stat.substr(name, stat.rfind(')') - name);
    }
  }
  return names;
}

std::vector<std::uint64_t> ProcFolder::epoll_values() const {
  std::vector<std::uint64_t> values;
  for (const std::filesystem::path& file : list_directory(path("fd"))) {
    if (std::filesystem::read_symlink(file, no_throw()) != "anon_inode:[eventpoll]") continue;
    const std::string facts = read("fdinfo/" + file.filename().native());
    for (std::string_view line : Split(facts, '\n')) {
      while (!line.empty() && take_word(line) != "data:") continue;
      if (const auto value = to_number(take_word(line), 16)) values.push_back(*value);
    }
  }
  return values;
}

void ProcFolder::describe(DumpFacts& facts) const {
  facts.started = start_time_in(read_if_present(process_ / "stat").value_or(""));
  name_process(read("cmdline"), facts);
  const std::string status = read("status");
  if (const auto file = bytes_after(status, "\nRssFile:")) {
    facts.kernel = {*file, bytes_after(status, "\nRssShmem:").value_or(0),
                    bytes_after(status, "\nVmSwap:").value_or(0)};
  }
}

void ProcFolder::survey(DumpFacts& facts) const {
  facts.children = children();
  while (facts.children.size() > most_children) facts.children.erase(std::prev(facts.children.end()));
  if (resident_bytes() > largest_surveyed) return;
  // Threads get stacks of this limit's size, unless they ask for another.
  constexpr std::uint64_t usual_stack = 8U << 20U;
  rlimit limit = {};
  const bool limited = getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  if (const std::string smaps = read("smaps"); !smaps.empty())
    tally_mappings(smaps, std::max<std::uint64_t>(usual_stack, limited ? limit.rlim_cur : 0), facts);
}

}  // namespace jeheap::detail
