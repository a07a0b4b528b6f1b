#include "runtime/dump_text.hpp"

#include <fmt/ranges.h>
#include <sys/utsname.h>

#include "formats/completeness.hpp"
#include "formats/dump_notes.hpp"
#include "model/label_marks.hpp"
#include "runtime/backtrace_hook.hpp"
#include "runtime/label_reading.hpp"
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

/// Takes `t*: objects: bytes` from the front of a line.
RawPair take_total(std::string_view& line) {
  take_until(line, ':');
  const std::uint64_t objects = to_number(trim(take_until(line, ':'))).value_or(0);
  return {objects, to_number(take_word(line)).value_or(0)};
}

std::string with_modules_placed(std::string_view records, const UnloadedModules& unloaded) {
  std::string text;
  std::vector<std::uint64_t> stack;
  for (std::string_view line : Split(records, '\n')) {
    if (!consume(line, "@")) {
      (text += line) += '\n';
      continue;
    }
    stack.clear();
    while (const auto address = to_number(take_word(line), 16)) stack.push_back(*address);

    unloaded.place(stack);
    text += '@';
    for (const std::uint64_t address : stack) fmt::format_to(std::back_inserter(text), " {:#x}", address);
    text += '\n';
  }
  return text;
}

/// The tracker, if its exact counts can stand beside jemalloc's.
const ExactTracker* tracker_beside(const Jemalloc& jemalloc) {
  return jemalloc.sample_interval() == 1 ? shared_state().tracker.load() : nullptr;
}

/// Nothing if the tracker has no objects to add.
std::optional<std::string> with_tracked_objects(const Jemalloc& jemalloc, std::string_view records) {
  struct Tracked {
    std::string text;
    RawPair total;
  } tracked = {};
  const auto add = [](void* context, const std::uint64_t* stack, std::size_t depth, std::uint64_t objects,
                      std::uint64_t bytes) {
    auto& [text, total] = *static_cast<Tracked*>(context);
    text += fmt::format("@ {:#x}\n  t*: {}: {} [0: 0]\n", fmt::join(stack, stack + depth, " "), objects, bytes);
    total = {total.objects + objects, total.bytes + bytes};
  };
  if (const ExactTracker* const tracker = tracker_beside(jemalloc)) tracker->list_objects(add, &tracked);
  if (tracked.text.empty()) return std::nullopt;
  const std::string_view rate = take_until(records, '\n');
  const RawPair sampled = take_total(records);
  return fmt::format("{}\n  t*: {}: {} {}{}", rate, sampled.objects + tracked.total.objects,
                     sampled.bytes + tracked.total.bytes, trim_left(records), tracked.text);
}

bool has_stack_of_mixed_sizes(std::string_view records, std::uint64_t interval) {
  for (std::size_t at = records.find("\n@"); at != std::string_view::npos; at = records.find("\n@")) {
    records.remove_prefix(at + 1);
    take_until(records, '\n');
    if (reads_low_for_mixed_sizes(take_total(records), interval)) return true;
  }
  return false;
}

void note_labels(std::string_view records, bool has_tracked_objects, DumpNotes& notes) {
  const LabelTable* const table = shared_state().labels;
  if (table == nullptr) return;
  std::set<std::uint32_t> sets;
  for (const std::string_view line : Split(records, '\n')) {
    if (line.starts_with('@'))
      sets.insert(label_set_of(std::array{to_number(line.substr(line.rfind(' ') + 1), 16).value_or(0)}));
  }
  LabelReader(*table).describe(sets, notes);
  const char* const cause = shared_state().original_hook == nullptr ? "jemalloc before 5.3 cannot record them."
                            : has_tracked_objects
                                ? "a leak check does not record them. End MALLOC_CONF with prof_active:true."
                                : nullptr;
  if (cause != nullptr) notes.warnings.push_back(make_warning("labels_left_out", {{"cause", cause}}));
}

// jemalloc does so from 5.3. 5.3.1 gives a large object whole pages, but weighs it by the next of the old size classes.
bool weighs_each_sample(const Jemalloc& jemalloc) {
  const char* const variable = secure_getenv(configuration_variable(jemalloc.prefix).c_str());
  const char* const built_in = jemalloc.read<const char*>("opt.malloc_conf.global_var").value_or(nullptr);
  const auto turns_weights_off = [](const char* text) {
    return text != nullptr && contains(text, "prof_unbias:false");
  };
  return !jemalloc.version().starts_with("5.2") && !turns_weights_off(variable) && !turns_weights_off(built_in);
}

}  // namespace

bool is_sampling(const Jemalloc& jemalloc) {
  if (const ExactTracker* const tracker = tracker_beside(jemalloc); tracker != nullptr && tracker->has_open_scope())
    return true;
  return jemalloc.read<bool>("prof.active").value_or(false) &&
         (jemalloc.read<bool>("prof.thread_active_init").value_or(true) ||
          jemalloc.read<bool>("thread.prof.active").value_or(true));
}

DumpNotes finish_dump(MemoryFile& dump, const Jemalloc& jemalloc, bool sampling, MeasuredAges ages) {
  const std::size_t maps_at = dump.text().rfind(maps_heading);
  const std::string_view records = dump.text().substr(0, maps_at);
  ProcessDescription process{std::string(dump.text().substr(maps_at + maps_heading.size())), basic_notes()};
  DumpNotes& notes = process.notes;
  notes.facts.sampling_began_late = jemalloc.read<bool>("opt.prof_active") == false;
  notes.facts.sampling_was_reset =
      jemalloc.read<std::size_t>("opt.lg_prof_sample") != jemalloc.read<std::size_t>("prof.lg_sample");
  const std::optional<std::string> tracked = with_tracked_objects(jemalloc, records);
  if (!sampling) {
    // Samples from a time when it was active are still worth having. With none, the profile would read as "no leaks".
    const std::string inactive = explain_setup(ErrorCode::sampling_inactive, jemalloc.prefix);
    if (!tracked && !contains(records, "\n@")) throw Error(ErrorCode::sampling_inactive, inactive);
    notes.warnings.push_back(make_warning("sampling_inactive", {{"cause", inactive}}));
  }
  if (!jemalloc.prefix.empty() && !serves_malloc(jemalloc))
    notes.warnings.push_back(make_warning("prefixed_allocator", {{"cause", explain_prefix(jemalloc.prefix)}}));
  if (weighs_each_sample(jemalloc)) {
    if (jemalloc.read<bool>("opt.disable_large_size_classes") == true)
      notes.warnings.push_back(make_warning("sizes_rounded_up"));
  } else if (has_stack_of_mixed_sizes(records, jemalloc.sample_interval())) {
    notes.warnings.push_back(make_warning("sizes_averaged"));
  }
  note_labels(records, tracked.has_value(), notes);
  notes.build_ids = read_build_ids(process.maps, dump);
  const UnloadedModules unloaded(process, *shared_state().modules);
  for (MeasuredAges::Site& site : ages.sites) unloaded.place(site.stack);
  note_ages(ages, notes);

  if (tracked || !unloaded.empty())
    dump.replace((with_modules_placed(tracked ? *tracked : records, unloaded) += maps_heading) += process.maps);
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
