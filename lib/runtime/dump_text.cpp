#include "runtime/dump_text.hpp"

#include <sys/utsname.h>

#include "formats/dump_notes.hpp"
#include "runtime/backtrace_hook.hpp"
#include "runtime/module_history.hpp"
#include "runtime/process_facts.hpp"
#include "runtime/process_record.hpp"
#include "runtime/setup_problems.hpp"
#include "runtime/unprofiled.hpp"

namespace jeheap::detail {
namespace {

DumpNotes basic_notes() {
  DumpNotes notes;
  notes.metadata.time = std::chrono::system_clock::now();
  notes.metadata.pid = getpid();
  if (utsname system = {}; uname(&system) == 0) notes.metadata.host = system.nodename;
  return notes;
}

std::string with_true_stacks(std::string_view records, const UnloadedModules& unloaded) {
  std::string text;
  std::vector<std::uint64_t> stack;
  while (!records.empty()) {
    std::string_view line = take_until(records, '\n');
    if (!consume(line, "@")) {
      (text += line) += '\n';
      continue;
    }
    stack.clear();
    while (const auto address = to_number(take_word(line), 16)) stack.push_back(*address);
    unmark(stack);
    unloaded.place(stack);
    text += '@';
    for (const std::uint64_t address : stack) fmt::format_to(std::back_inserter(text), " {:#x}", address);
    text += '\n';
  }
  return text;
}

// jemalloc 5.3.1 gives a large object whole pages, but weighs its sample by the next of the old size classes.
bool rounds_sizes_up(const Jemalloc& jemalloc) {
  const char* const variable = secure_getenv(configuration_variable(jemalloc.prefix).c_str());
  const char* const built_in = jemalloc.read<const char*>("opt.malloc_conf.global_var").value_or(nullptr);
  const auto turns_weights_off = [](const char* text) {
    return text != nullptr && contains(text, "prof_unbias:false");
  };
  return jemalloc.read<bool>("opt.disable_large_size_classes") == true && !turns_weights_off(variable) &&
         !turns_weights_off(built_in);
}

}  // namespace

DumpNotes finish_dump(MemoryFile& dump, const Jemalloc& jemalloc, bool sampling, MeasuredAges ages) {
  const std::size_t maps_at = dump.text().rfind(maps_heading);
  ProcessDescription process{std::string(dump.text().substr(maps_at + maps_heading.size())), basic_notes()};
  DumpNotes& notes = process.notes;
  notes.facts.sampling_began_late = jemalloc.read<bool>("opt.prof_active") == false;
  notes.facts.sampling_was_reset =
      jemalloc.read<std::size_t>("opt.lg_prof_sample") != jemalloc.read<std::size_t>("prof.lg_sample");
  if (!sampling) {
    // Samples from a time when it was active are still worth having. With none, the profile would read as "no leaks".
    const std::string inactive = explain_setup(ErrorCode::sampling_inactive, jemalloc.prefix);
    if (!contains(dump.text(), "\n@")) throw Error(ErrorCode::sampling_inactive, inactive);
    notes.warnings.push_back(make_warning("sampling_inactive", {{"cause", inactive}}));
  }
  if (!jemalloc.prefix.empty() && !serves_malloc(jemalloc))
    notes.warnings.push_back(make_warning("prefixed_allocator", {{"cause", explain_prefix(jemalloc.prefix)}}));
  if (rounds_sizes_up(jemalloc)) notes.warnings.push_back(make_warning("sizes_rounded_up"));
  notes.build_ids = read_build_ids(process.maps, dump);
  const UnloadedModules unloaded(process, *shared_state().modules);
  for (MeasuredAges::Site& site : ages.sites) unmark(site.stack), unloaded.place(site.stack);
  note_ages(ages, notes);
  if (has_stack_markers() || !unloaded.empty())
    dump.replace((with_true_stacks(dump.text().substr(0, maps_at), unloaded) += maps_heading) += process.maps);
  return std::move(notes);
}

MemoryFile capture_dump(const CaptureOptions& options, AgeReader read_ages, Survey survey) {
  // This is asked before this thread's sampling is turned off.
  const bool sampling = find_jemalloc().profiling && is_sampling(find_jemalloc());
  const Unprofiled own_work;
  const Jemalloc jemalloc = require_profiling();
  const std::optional<MemoryUse> memory = read_memory_use(jemalloc);
  MemoryFile file;
  file.dump(jemalloc);
  DumpNotes notes = finish_dump(file, jemalloc, sampling, options.ages ? read_ages() : MeasuredAges());
  notes.metadata.labels = options.labels;
  notes.metadata.memory = memory;
  ProcFolder().describe(notes.facts);
  if (survey == Survey::yes) ProcFolder().survey(notes.facts);
  file.append(format_notes(notes));
  return file;
}

ProcessDescription describe_own_process() {
  ProcessDescription process{own_maps(), basic_notes()};
  process.notes.build_ids = read_build_ids(process.maps, MemoryFile());
  return process;
}

}  // namespace jeheap::detail
