#include "preload/heaps.hpp"

#include <link.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/fail.hpp"
#include "runtime/dump_text.hpp"
#include "runtime/loaded_modules.hpp"
#include "runtime/process_facts.hpp"
#include "runtime/process_record.hpp"
#include "runtime/run_settings.hpp"
#include "runtime/setup_problems.hpp"
#include "runtime/shared_state.hpp"

namespace jeheap::detail {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local int awaited_file = -1;

constinit std::atomic<bool> has_unloaded = false;

auto await_jemalloc(const MemoryFile& file) {
  awaited_file = file.descriptor();
  return AtScopeExit([] { awaited_file = -1; });
}

// The variable is inherited by programs that it does not describe, so the file must be ours.
Jemalloc find_unexported() {
  const char* const variable = secure_getenv(RunSettings::control_variable);
  if (variable == nullptr) return {};
  std::string_view rest = variable;
  const auto inode = to_number(take_until(rest, ','));
  const auto address = to_number(take_until(rest, ','));
  const auto* const prefix = std::ranges::find(jemalloc_prefixes, rest);
  struct stat program = {};
  if (stat("/proc/self/exe", &program) != 0 || inode != program.st_ino || !address || prefix == jemalloc_prefixes.end())
    return {};
  Jemalloc found{reinterpret_cast<Jemalloc::Mallctl>(_r_debug.r_map->l_addr + *address), *prefix};
  found.profiling = found.read<bool>("opt.prof").value_or(false);
  return found;
}

/// A dump up to its memory map.
struct Records {
  /// Each jemalloc numbers its threads from 0, so `first_thread` keeps them apart.
  Records(std::string_view dump, std::uint64_t first_thread) {
    std::string_view rest = dump.substr(0, dump.rfind(maps_heading));
    rate = take_until(rest, '\n');
    std::string_view counts = take_until(rest, '\n');
    for (std::uint64_t& total : totals) {
      counts.remove_prefix(std::min(counts.size(), counts.find_first_of("0123456789")));
      counts.remove_prefix(
          static_cast<std::size_t>(std::from_chars(counts.begin(), counts.end(), total).ptr - counts.begin()));
    }
    for (std::string_view line : Split(rest, '\n')) {
      std::string& part = line.starts_with('@') || !stacks.empty() ? stacks : threads;
      if (!line.starts_with("  t*") && consume(line, "  t"))
        part += fmt::format("  t{}:", first_thread + to_number(take_until(line, ':')).value_or(0));
      (part += line) += '\n';
    }
  }

  std::string_view rate;
  std::array<std::uint64_t, 4> totals = {};
  std::string threads;
  std::string stacks;
};

std::string join_dumps(std::string_view first, std::string_view second) {
  constexpr std::uint64_t first_thread_of_next = 1'000'000;
  const Records one(first, 0);
  const Records other(second, first_thread_of_next);
  if (one.rate != other.rate) {
    fail(ErrorCode::unsupported,
         "its two jemallocs sample at different rates. Take lg_prof_sample out of their settings, or give both the "
         "same.");
  }
  const auto sum = [&](std::size_t i) { return one.totals[i] + other.totals[i]; };
  return fmt::format("{}\n  t*: {}: {} [{}: {}]\n{}{}{}{}{}", one.rate, sum(0), sum(1), sum(2), sum(3), one.threads,
                     other.threads, one.stacks, other.stacks, first.substr(first.rfind(maps_heading)));
}

std::optional<MemoryUse> memory_of(const std::vector<Jemalloc>& all) {
  MemoryUse sum;
  for (const Jemalloc& jemalloc : all) {
    const std::optional<MemoryUse> use = read_memory_use(jemalloc);
    if (!use) return std::nullopt;
    sum = {sum.allocated + use->allocated, sum.active + use->active, sum.resident + use->resident, use->rss};
  }
  return sum;
}

}  // namespace

void note_unloading() { has_unloaded = true; }

int file_awaiting_jemalloc() { return awaited_file; }

Heaps Heaps::find() {
  Heaps heaps;
  const auto consider = [&](const Jemalloc& jemalloc) {
    if (find_setup_problem(jemalloc) || std::ranges::count(heaps.all, jemalloc.mallctl, &Jemalloc::mallctl) != 0)
      return;
    heaps.all.push_back(jemalloc);
  };
  for (const Jemalloc& jemalloc : find_every_jemalloc()) consider(jemalloc);
  consider(find_unexported());
  if (!heaps.all.empty()) choose_jemalloc(heaps.all[0]);
  return heaps;
}

std::uint64_t Heaps::allocated_bytes() const {
  const std::optional<MemoryUse> use = memory_of(all);
  return use ? use->allocated : own_resident_bytes();
}

MemoryFile Heaps::dump(const std::function<std::string()>& find_maps) const {
  const std::optional<MemoryUse> memory = memory_of(all);
  const auto dump_of = [&](const Jemalloc& jemalloc) {
    MemoryFile file;
    const auto awaiting = await_jemalloc(file);
    file.dump(jemalloc, find_maps);
    return file;
  };
  MemoryFile file = dump_of(all[0]);
  for (const Jemalloc& other : std::span(all).subspan(1)) file.replace(join_dumps(file.text(), dump_of(other).text()));
  DumpNotes notes = finish_dump(file, all[0], std::ranges::all_of(all, is_sampling));
  notes.metadata.memory = memory;
  if (has_unloaded && !(shared_state().walks && can_find_modules()))
    notes.warnings.push_back(make_warning("unloaded_library"));
  file.append(format_notes(notes));
  return file;
}

double Heaps::profiled_bytes(std::string_view dump) const {
  constexpr std::string_view stack_total = "\n  t*: ";
  const auto interval = static_cast<double>(all[0].sample_interval());
  double sum = 0;
  // The first such line is the header's.
  for (std::size_t at = dump.find(stack_total); (at = dump.find(stack_total, at + 1)) != std::string_view::npos;) {
    std::string_view counts = dump.substr(at + stack_total.size());
    const auto objects = static_cast<double>(to_number(take_until(counts, ':')).value_or(0));
    const auto bytes = static_cast<double>(to_number(take_word(counts)).value_or(0));
    sum += unsample(objects, bytes, interval).bytes.value;
  }
  return sum;
}

// jemalloc writes to this name at exit if the log is still open, and `finish_log` puts a file in its place.
void start_log(const Jemalloc& jemalloc) { jemalloc.write("prof.log_start", static_cast<const char*>("/dev/null")); }

std::int64_t next_log_time(const Jemalloc& jemalloc) {
  const bool is_fine = std::string_view(jemalloc.read<const char*>("opt.prof_time_resolution").value_or("")) == "high";
  const auto read_clock = [is_fine] {
    timespec now = {};
    clock_gettime(is_fine ? CLOCK_REALTIME : CLOCK_MONOTONIC_COARSE, &now);
    return std::int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
  };
  for (const std::int64_t start = read_clock(); !is_fine && read_clock() == start;) usleep(200);
  return read_clock();
}

MemoryFile finish_log(const Jemalloc& jemalloc, std::optional<std::int64_t> forked_at) {
  MemoryFile log;
  const SizeLimitGuard guard;
  const auto awaiting = await_jemalloc(log);
  if (jemalloc.mallctl("prof.log_stop", nullptr, nullptr, nullptr, 0) != 0 ||
      !(log.reread().ends_with('}') || log.text().ends_with("}\n")))
    fail(ErrorCode::io, "jemalloc could not write the allocation log. Raise ulimit -f, or free some memory.");
  if (forked_at) log.replace(fmt::format(R"({{"jeheap_forked_at":{},{})", *forked_at, log.text().substr(1)));
  return log;
}

}  // namespace jeheap::detail
