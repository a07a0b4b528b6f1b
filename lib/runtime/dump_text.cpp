#include "runtime/dump_text.hpp"

#include <sys/utsname.h>

#include "formats/dump_notes.hpp"
#include "runtime/backtrace_hook.hpp"
#include "runtime/process_facts.hpp"
#include "runtime/process_record.hpp"
#include "runtime/setup_problems.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::detail {
namespace {

constexpr std::string_view maps_heading = "\nMAPPED_LIBRARIES:\n";

DumpNotes basic_notes() {
  DumpNotes notes;
  notes.metadata.time = std::chrono::system_clock::now();
  notes.metadata.pid = getpid();
  if (utsname system = {}; uname(&system) == 0) notes.metadata.host = system.nodename;
  return notes;
}

}  // namespace

MemoryFile capture_dump(const CaptureOptions& options, Survey survey) {
  const bool sampling =
      find_jemalloc().profiling && is_sampling(find_jemalloc());  // before this thread's is turned off
  const Unprofiled own_work;
  const Jemalloc jemalloc = require_profiling();
  DumpNotes notes = basic_notes();
  notes.metadata.labels = options.labels;
  notes.facts = read_own_facts();
  notes.facts.sampling_began_late = jemalloc.read<bool>("opt.prof_active") == false;
  notes.facts.sampling_was_reset =
      jemalloc.read<std::size_t>("opt.lg_prof_sample") != jemalloc.read<std::size_t>("prof.lg_sample");
  notes.metadata.memory = read_memory_use(jemalloc);

  MemoryFile file;
  file.dump(jemalloc);
  if (has_stack_markers()) file.replace(without_marks(file.text()));
  const std::string_view text = file.text();
  if (!sampling) {
    // Samples from a time when it was active are still worth having. With none, the profile would read as "no leaks".
    const std::string inactive = explain_setup(ErrorCode::sampling_inactive, jemalloc.prefix);
    if (!contains(text, "\n@")) throw Error(ErrorCode::sampling_inactive, inactive);
    notes.warnings.push_back(make_warning("sampling_inactive", {{"cause", inactive}}));
  }
  if (!jemalloc.prefix.empty() && !serves_malloc(jemalloc))
    notes.warnings.push_back(make_warning("prefixed_allocator", {{"cause", explain_prefix(jemalloc.prefix)}}));
  if (survey == Survey::yes) survey_own_process(notes.facts);
  notes.build_ids = read_build_ids(text.substr(text.rfind(maps_heading)), file);
  file.append(format_notes(notes));
  return file;
}

double profiled_bytes(std::string_view dump) {
  constexpr std::string_view stack_total = "\n  t*: ";
  const auto interval = static_cast<double>(find_jemalloc().sample_interval());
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

ProcessDescription describe_own_process() {
  ProcessDescription process{read_if_present("/proc/thread-self/maps").value_or(""), basic_notes()};
  process.notes.build_ids = read_build_ids(process.maps, MemoryFile());
  return process;
}

}  // namespace jeheap::detail
