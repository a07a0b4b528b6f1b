#include "process/running_target.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>

#include <climits>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "process/pause.hpp"
#include "runtime/process_record.hpp"
#include "runtime/triggers.hpp"

namespace jeheap::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t nanoseconds_in_second = 1'000'000'000;

std::uint64_t nanoseconds_by(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return static_cast<std::uint64_t>(time.tv_sec) * nanoseconds_in_second + static_cast<std::uint64_t>(time.tv_nsec);
}

// A container's monotonic clock may be set off from ours. Below zero the result wraps round, and still adds up.
std::uint64_t clock_offset_of(const fs::path& process) {
  const std::string text = read_if_present(process / "timens_offsets").value_or("");
  std::string_view line = std::string_view(text).substr(0, text.find('\n'));
  take_word(line);
  std::string_view whole = take_word(line);
  const std::uint64_t sign = consume(whole, "-") ? ~std::uint64_t{0} : 1;
  return sign * to_number(whole).value_or(0) * nanoseconds_in_second + to_number(take_word(line)).value_or(0);
}

class RunningTarget : public Target {
 public:
  RunningTarget(pid_t process, std::string given_name) : folder_(process) {
    name = std::move(given_name);
    processor = Processor::own();
    if (processor == nullptr)
      fail(ErrorCode::unsupported, "{}: a heap can be read only on x86-64 and aarch64. Use `jeheap run`.", name);
    page_size = static_cast<std::uint64_t>(getpagesize());
    pid = process_ = process;
    reader_ = static_cast<pid_t>(to_number(folder_.path("maps").parent_path().filename().native()).value_or(0));
    page_map_ = Descriptor(open(folder_.path("pagemap").c_str(), O_RDONLY | O_CLOEXEC));
    // This fails for want of permission before it looks at the address.
    static_cast<void>(word_at(0));
    RunningTarget::read_mappings();
  }

  void transfer(std::span<Transfer> transfers) const override {
    if (Clock::now() > deadline_) {
      fail(ErrorCode::too_large, "{}: reading it took longer than it may be stopped, so it was let go. Raise {}.", name,
           option("ProcessOptions::max_pause"));
    }
    std::vector<iovec> here;
    std::vector<iovec> there;
    while (!transfers.empty()) {
      here.clear(), there.clear();
      for (const Transfer& one : transfers.first(std::min<std::size_t>(transfers.size(), IOV_MAX))) {
        here.push_back({one.bytes.data(), one.bytes.size()});
        there.push_back({reinterpret_cast<void*>(one.address), one.bytes.size()});
      }
      const ssize_t result = process_vm_readv(reader_, here.data(), here.size(), there.data(), there.size(), 0);
      if (result < 0 && errno != EFAULT) fail_to_reach(reader_, name, errno);
      // It ends at the first page that cannot be read.
      auto left = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
      std::size_t done = 0;
      for (; done < here.size() && left >= here[done].iov_len; ++done) left -= here[done].iov_len;
      if (done < here.size()) transfers[done].bytes = transfers[done].bytes.first(left), ++done;
      transfers = transfers.subspan(done);
    }
  }

  [[nodiscard]] std::vector<Range> used_parts(Range range) const override {
    constexpr std::uint64_t present_or_swapped = std::uint64_t{3} << 62U;
    constexpr std::uint64_t pages_at_once = 32768;
    std::vector<Range> parts;
    std::vector<std::uint64_t> entries;
    const std::uint64_t end = (range.end + page_size - 1) / page_size;
    for (std::uint64_t page = range.start / page_size; page < end;) {
      entries.resize(std::min(pages_at_once, end - page));
      const std::size_t bytes = entries.size() * word_size;
      if (pread(page_map_.get(), entries.data(), bytes, static_cast<off_t>(page * word_size)) !=
          static_cast<ssize_t>(bytes))
        return {range};
      for (const std::uint64_t entry : entries) {
        const Range one = Range{page * page_size, (page + 1) * page_size}.within(range);
        ++page;
        if ((entry & present_or_swapped) == 0) continue;
        if (parts.empty() || parts.back().end != one.start) parts.push_back(one);
        parts.back().end = one.end;
      }
      transfer({});  // A vast, empty mapping must not outlast the deadline either.
    }
    return parts;
  }

  Seconds hold_still(Seconds limit, const ThreadWork& work) override {
    const AtScopeExit lift([this] { deadline_ = Clock::time_point::max(); });
    return pause_process(process_, name, limit, [&](const std::vector<TargetThread>& threads) {
      deadline_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(limit);
      work(threads);
    });
  }

  std::string read_mappings() override {
    std::string text = folder_.read("maps");
    if (text.empty()) fail_to_reach(reader_, name, EACCES);
    mappings.clear();
    most_bytes = 0;
    for (std::string_view line : Split(text, '\n')) {
      const Range range{to_number(take_until(line, '-'), 16).value_or(0), to_number(take_word(line), 16).value_or(0)};
      const std::string_view modes = take_word(line);
      const std::uint64_t offset = to_number(take_word(line), 16).value_or(0);
      take_word(line), take_word(line);
      mappings.push_back({range, contains(modes, "r"), contains(modes, "w"), contains(modes, "x"), contains(modes, "s"),
                          offset, std::string(trim(line))});
      if (mappings.back().writable) most_bytes += range.size();
    }
    return text;
  }

  // The last two reach a file that has been replaced since, though only root may follow the last.
  [[nodiscard]] std::vector<fs::path> places_of(const TargetMapping& mapping) const override {
    return {folder_.path("root") / fs::path(mapping.path).relative_path(), mapping.path, folder_.path("exe"),
            fmt::format("/proc/{}/map_files/{:x}-{:x}", reader_, mapping.range.start, mapping.range.end)};
  }

  void describe(DumpNotes& notes) const override {
    notes.metadata.time = std::chrono::system_clock::now();
    notes.metadata.pid = process_;
    notes.metadata.memory = MemoryUse{.rss = folder_.resident_bytes()};
    if (utsname system = {}; uname(&system) == 0) notes.metadata.host = system.nodename;
    folder_.describe(notes.facts);
    folder_.survey(notes.facts);
  }

  [[nodiscard]] std::optional<TargetClock> clock() const override {
    DumpFacts facts;
    folder_.describe(facts);
    const std::uint64_t tick = nanoseconds_in_second / static_cast<std::uint64_t>(sysconf(_SC_CLK_TCK));
    const std::uint64_t age = Range{facts.started * tick, nanoseconds_by(CLOCK_BOOTTIME)}.size();
    const std::uint64_t now = nanoseconds_by(CLOCK_MONOTONIC) - clock_offset_of("/proc/self") +
                              clock_offset_of(fmt::format("/proc/{}", process_));
    return TargetClock{now - std::min(now, age), now};
  }

 private:
  ProcFolder folder_;
  pid_t process_ = 0;
  pid_t reader_ = 0;  ///< A thread that still runs, as the main one may not.
  Descriptor page_map_;
  Clock::time_point deadline_ = Clock::time_point::max();
};

class OwnTarget : public RunningTarget {
 public:
  OwnTarget() : RunningTarget(getpid(), "this process") {}

  // glibc keeps each thread's list of robust mutexes at one distance from its thread pointer.
  Seconds hold_still(Seconds /*limit*/, const ThreadWork& work) override {
    const auto list_of = [](pid_t thread) {
      std::uint64_t head = 0;
      std::size_t size = 0;
      syscall(SYS_get_robust_list, thread, &head, &size);
      return head;
    };
    const std::uint64_t distance = list_of(0) - reinterpret_cast<std::uint64_t>(__builtin_thread_pointer());
    std::vector<TargetThread> threads;
    for (const pid_t id : ProcFolder::threads_of(getpid())) {
      if (const std::uint64_t head = list_of(id); head != 0)
        threads.push_back({.id = static_cast<std::uint64_t>(id), .thread_pointer = head - distance});
    }
    work(threads);
    return {};
  }
};

}  // namespace

std::unique_ptr<Target> open_running(pid_t pid, std::string name) {
  // A thread's id, as `top -H` shows it, stands for its process.
  const auto process = static_cast<pid_t>(to_number(ProcFolder::status_of(pid, "Tgid")).value_or(0));
  if (process == 0) fail_to_reach(pid, name, ESRCH);
  if (process == getpid())
    fail(ErrorCode::invalid_argument, "{}: a process cannot stop itself to be read. Call jeheap::snapshot().", name);
  return std::make_unique<RunningTarget>(process, std::move(name));
}

std::unique_ptr<Target> open_self() { return std::make_unique<OwnTarget>(); }

}  // namespace jeheap::detail
