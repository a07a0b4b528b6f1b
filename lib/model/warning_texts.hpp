#pragma once

#include <array>
#include <string_view>

namespace jeheap::detail {

struct WarningText {
  std::string_view code;
  std::string_view text;
};

/// Every warning that the library gives. Codes and the names of fields are public, and docs/warnings.md lists them.
///
/// In a text, `{name}` is a field. `{name:bytes}` shows it as a size, and `{name:noun}` as a count of that noun.
/// `{=name}` is an option or a call of the library, which the tool replaces with its flag.
inline constexpr auto warning_texts = std::to_array<WarningText>({
    // Reading.
    {"truncated", "{file}: line {line}: the dump is truncated: {cause}. Its figures are too low."},
    {"gzip_truncated", "{file}: line {line}: the gzip stream is truncated. Its figures may be too low."},
    {"notes_truncated", "{file}: the file ends inside jeheap's notes, so some are lost."},
    {"lines_lost", "{file}: its stacks add up to less than its header says, so lines may have been lost."},
    {"lines_skipped", "{file}: skipped {count:line} that are not part of a dump, first at line {line}: \"{text}\"."},
    {"no_memory_map",
     "{file}: it has no memory map, so it may have been cut short, and addresses that it does not name itself cannot "
     "be named or matched with another run's. jemalloc leaves the map out when it cannot read /proc."},
    {"outside_memory_map", "{file}: some addresses lie outside its memory map, which may have been cut short."},
    {"no_samples",
     "{file}: it has no samples. jemalloc takes one for every {interval:bytes} allocated, on average, so a small heap "
     "may have none, nor one already freed at exit. Dump earlier, check that prof_active is true and that jemalloc "
     "serves malloc, or lower {=lg_prof_sample}."},
    {"few_samples",
     "it has only {count:sample}, too few to say what holds the memory. jemalloc takes one for every "
     "{interval:bytes} allocated, on average. Lower {=lg_prof_sample}."},
    {"frames_not_dropped",
     "{file}: it asks readers to drop the frames that match \"{pattern}\", which could not be done for all. If any "
     "shows, use {=Query::hide}."},
    {"covers_a_period",
     "{file}: it covers a period, so its live figures are what changed meanwhile, and not all that is live."},
    {"not_a_live_heap", "{file}: it is tcmalloc's profile of {kind}, so its figures are not memory that is live."},
    {"unloaded_library",
     "the process has unloaded a library, and which one a sample was in could not be recorded. Its memory "
     "may be charged to a library that was loaded later. That takes jemalloc 5.3 and glibc 2.35, or later."},
    {"folded_stacks",
     "{file}: folded stacks do not say what they count. These are taken for live bytes, whose error is unknown."},
    {"labels_left_out", "some samples lack their labels, as {cause}"},
    {"label_values_merged",
     "the label {key} has had too many values, or combinations with other labels, so the later ones share the row "
     "(other values). Label with something that has fewer."},
    {"taken_without_memory",
     "the process had no memory left, so this dump lacks some notes. Memory of a library that had been unloaded may be "
     "charged to a later one."},
    {"sampling_inactive", "{cause}"},
    {"prefixed_allocator", "{cause}"},
    {"sizes_averaged",
     "some stacks allocate objects of very different sizes, and this dump has only their mean. Their rows can be "
     "up to a quarter too low, beyond their intervals. Use jemalloc 5.3.0 as it comes, or sample ten times as often."},
    {"sizes_rounded_up",
     "unless MALLOC_CONF has prof_unbias:false, jemalloc 5.3.1 and later count an object of over 32 KiB as up to a "
     "quarter larger than it is. Such rows are then too high, even if they read exact. Add that option, as `jeheap "
     "run` does."},

    // Processes and cores.
    {"ages_left_out", "ages are left out, as {cause}"},
    {"heap_damaged", "{file}: {cause}. This is what could be read, and its figures may be too low."},
    {"other_heap", "the process also uses {heap}, whose memory is not profiled, as {cause}."},
    {"rss_of_core", "a core does not record RSS, so that is estimated from its pages that are not all zero."},
    {"pointers_hidden",
     "{runtime} keeps some pointers in forms that cannot be followed, so memory that it holds may be called lost, or "
     "be given to a variable that merely leads into it."},
    {"pointers_in_kernel",
     "a core lacks the pointers that were given to the kernel, as with epoll, and those in mappings that were left out "
     "of it, as with MADV_DONTDUMP. What only they hold is called lost, so the true loss may be less."},
    {"holder_in_doubt",
     "{bytes:bytes} of what {holder} holds may well be lost: the only way to it is a pointer that looks like the end "
     "of a neighbouring buffer."},
    {"lost_in_doubt",
     "{bytes:bytes} of what is called lost is held if the program keeps tags in the top bits of its pointers: words "
     "with such bits lead deep into large objects there. Random data does that by chance, so they do not count."},
    {"memory_outside_objects",
     "another {bytes:bytes} is resident outside these objects, as in mappings, stacks or freed pages. `jeheap watch` "
     "shows whether that is what grows."},
    {"base_of_other_program", "the base is of {base}, and this is {program}, so the changes mean little."},
    {"memory_missing",
     "{bytes:bytes} of live objects cannot be read, as when they are left out of a core. What only they point to is "
     "called lost."},
    {"registers_missing",
     "{count:thread} could not be stopped, being stuck in the kernel. What only their registers point to is called "
     "lost."},
    {"thread_storage_missing",
     "the core does not say where its threads keep their own variables, so what they hold, and have freed into their "
     "caches, is charged to mappings. Take it with gdb 13 or later."},
    {"holders_unnamed",
     "{bytes:bytes} is held by variables of {module} that have no names. Install its debug package, or pass its debug "
     "file with {=SymbolizerOptions::binaries}."},
    {"sites_left_out", "the places of allocation are left out, as {cause}"},

    // Several inputs.
    {"unreadable_inputs", "skipped {count:unreadable input}, so the figures are for the other {used}. {examples}"},
    {"other_files", "left out {count:file} with no profile inside: {examples}"},
    {"file_vanished", "{file} went away while its directory was being read, so it is left out."},
    {"folder_not_read", "{folder} is not read, as there are dumps beside it. To take it in, name it as an input too."},
    {"run_incomplete",
     "{file} says that a process ran on unprofiled after the last dump of its run, as when the disk is full, the "
     "collector is killed, or it starts a program that cannot be profiled."},
    {"perf_map_packed", "{file} is not used, so scripts' functions lack names. Unpack the archive to use it."},
    {"ended_processes", "left out {count:process} that had ended while the others went on."},
    {"forks_share",
     "{count} of the processes were forked from one another. What a child inherited is counted again in each, though "
     "they share it until they write to it."},
    {"inputs_without_label", "left out {count:input} that lack a label asked for, such as {file}."},
    {"one_program_shown",
     "the dumps come from {count} programs ({programs}), and this is {program} alone. Choose with "
     "{=InputOptions::program}."},
    {"several_programs",
     "the dumps come from {count} programs. The outer fields are those of {program}; \"programs\" has each."},
    {"programs_merged", "the inputs come from different programs ({programs}), so their merge describes none of them."},
    {"exit_in_mean",
     "the mean takes in dumps at exit, and so is of no one moment. A process's peak is in its *.u*.heap, and its exit "
     "in *.f.heap."},

    // Selecting.
    {"nothing_selected", "no stack passes the filters, so the total is zero."},
    {"label_missing", "no sample has the label {key}. The labels are: {known}."},
    {"label_not_kept",
     "the label {key} was not kept when the dumps were merged. Use the dumps themselves, or keep it with "
     "{=MergeOptions::keep_labels}."},
    {"label_value_missing", "no sample has the label {key}={value}. Its values include: {known}."},
    {"share_of_mean",
     "these figures are shares of a mean that takes in other dumps too, and not the size of any one {key}. To see one "
     "at its own size, choose it among the dumps themselves with {=Query::labels}."},
    {"more_rows", "{count} more {kind} match too. Raise {=Query::limit} to see them."},

    // Why a module has no names. A report puts the module, and how much memory that concerns, before these.
    {"not_symbolized", "its symbols were not looked up. To name it, use {=Symbolizer::symbolize}."},
    {"file_missing",
     "{cause}. Pass a copy or its debug file with {=SymbolizerOptions::binaries}, or the root that it was in with "
     "{=SymbolizerOptions::sysroot}."},
    {"wrong_build",
     "{file} is not the build that wrote the dump ({evidence}). Pass that build or its debug file with "
     "{=SymbolizerOptions::binaries}; {=SymbolizerOptions::ignore_mismatch} takes names from this one, right or "
     "wrong."},
    {"stripped",
     "it is stripped. Install its debug package, set DEBUGINFOD_URLS, or pass its debug file with "
     "{=SymbolizerOptions::binaries} or {=SymbolizerOptions::debug_dirs}."},
    {"outside_symbols",
     "the addresses lie outside every function that its symbols describe. Pass a fuller copy with "
     "{=SymbolizerOptions::binaries}."},
    {"no_names",
     "the profile has no names for these addresses. Pass the module, with its symbols, with "
     "{=SymbolizerOptions::binaries}."},
    {"unmapped_code",
     "the addresses lie in no file of the memory map, as in a dump that was cut, a library that was unloaded, or "
     "generated code. For the last, pass the runtime's perf map with {=SymbolizerOptions::perf_maps}, or use `jeheap "
     "run`."},
    {"log_without_map",
     "a log has no memory map. Pass a dump of the same process with {=LogOptions::maps_from}; prof_final:true writes "
     "one."},

    // Naming.
    {"binary_unreadable", "{file} {cause}, so it is not used."},
    {"binary_unused", "{file} matches no module in the profile, so it is not used. It may be another build."},
    {"names_from_wrong_build",
     "{module}: its names may be wrong: {file} is not the build that wrote the dump ({evidence})."},
    {"binary_unchecked",
     "{module}: its names come from {file}, which has the right size but could not be checked against the dump. Be "
     "sure that it is the same build."},
    {"debug_file_unchecked",
     "{module}: its names come from {file}, which has the right size but could not be checked against the dump. Also "
     "pass the binary with {=SymbolizerOptions::binaries} to have it checked."},
    {"addresses_follow_no_call",
     "{module}: {evidence}, so those are left unnamed. If it was rebuilt, other names may be wrong; pass the build "
     "that wrote the dump with {=SymbolizerOptions::binaries}."},
    {"debuginfod_missing",
     "DEBUGINFOD_URLS is set, but no server was asked, as libdebuginfod.so.1 cannot be loaded. Install it (on Debian, "
     "libdebuginfod1)."},
    {"debug_info_incomplete",
     "{module}: {cause}, so names, lines or inline frames may be missing. Pass the right files with "
     "{=SymbolizerOptions::binaries} or {=SymbolizerOptions::debug_dirs}."},
    {"perf_map_untrusted",
     "{file} is not used, as {cause}. If you trust it, pass it with {=SymbolizerOptions::perf_maps}."},
    {"perf_map_damaged", "{file}: {cause}. Each line should be a start and a size, in hexadecimal, and a name."},

    // Diffs and series.
    {"assumed_one_build",
     "{module}: the two sides are taken for one build, as their code has the same size and shares call sites. Pass the "
     "binaries with {=SymbolizerOptions::binaries} and {=InputOptions::base_binaries} to be sure."},
    {"lines_may_have_moved",
     "the two sides come from different builds, so a line that only moved shows as one fall and one rise."},
    {"not_normalized", "{metric} is not normalized, as one side's total is zero."},
    {"single_dump",
     "{series} has only 1 dump, too short a series to show a trend, so it is left out. Take at least {needed}."},
    {"short_series",
     "{series} has only {count:dump}, too short a series to tell a leak from a step or from noise. Take at least "
     "{needed}."},
    {"uneven_dumps_left_out",
     "dumps at a peak, a threshold or exit are left out of the trend, as they are not in step and have no times."},
    {"exit_dump_left_out", "a dump at exit is left out for any process that had by then begun to free its heap."},
    {"profiler_reset",
     "the profiler was reset between the two dumps, so the later one lacks the older objects. A fall may be false, and "
     "a rise too small. Compare two dumps from one side of the reset."},
    {"profiler_reset_counted",
     "the profiler was reset between the two dumps, so the later one lacks the older objects. A row's fall may be "
     "false, and its rise too small. By the allocator's own count, the heap went from {before:bytes} to "
     "{after:bytes}."},
    {"reset_in_series",
     "{series}: the profiler was reset before {file}. From there on, each row includes what it held before the reset, "
     "as far as that still seems to be live."},
    {"too_soon",
     "{series}: {name} rose only in the last dumps, so it is too soon to tell a leak from a step. Take more dumps."},
    {"rss_not_recorded",
     "{series}: its dumps do not record RSS, so growth outside the live heap cannot be seen. Take them with `jeheap "
     "run` or the library."},
    {"process_without_dumps",
     "{name} (pid {pid}) is a child of {series} and left no dump. It may lack the right to write in the directory, or "
     "not use jemalloc."},
    {"process_not_profiled", "{name} (pid {pid}) was not profiled, or not all the time: {cause}"},
    {"process_not_found", "no dump is of process {pid}, so the verdict does not cover it. Check that pid."},
    {"dumps_dropped",
     "the limits on files and bytes left no room for the dumps of {count:process}. Raise the limits of `jeheap run`."},
    {"process_stopped_dumping",
     "{name} (pid {pid}) went on running long after its last dump. It may have lost the right to write in the "
     "directory."},
    {"dumps_ended_early",
     "the command ran on for {seconds} s after the last dump, as when it starts a program that cannot be profiled."},
    {"service_total_grew",
     "all processes together gained {bytes:bytes}, more than any one accounts for. There were {before} at first, and "
     "{after} in the end."},
    {"start_up_left_out", "growth of under {bytes:bytes} in a process's first {seconds} s is taken for its start-up."},
    {"several_processes", "the dumps come from {count} processes, each judged apart."},
    {"no_times", "the dumps' times are missing or out of order, so they are drawn a second apart."},
    {"file_times", "jemalloc's dumps have no time, so their files' times are used."},

    // Allocation logs.
    {"log_truncated", "{file}: the log is truncated, so its later objects are missing."},
    {"only_freed_objects",
     "{file}: the log leaves out objects that were never freed, so leaks are absent and lifetimes are biased short."},
    {"only_recent_samples",
     "{file}: it has only the latest samples. Figures leave out objects never freed ({live:sample} here), so lifetimes "
     "are biased short."},
    {"nothing_freed", "{file}: no sampled object was freed. Lower {=lg_prof_sample}."},
    {"coarse_clock",
     "{file}: by default its clock ticks every 1 to 10 ms, so shorter lifetimes read as zero or one tick. Add "
     "prof_time_resolution:high to MALLOC_CONF."},
    {"maps_of_other_process",
     "{file} is of process {pid}, but the log is of {log_pid}. Unless one forked the other, their addresses differ."},

    // Listings.
    {"no_lines",
     "{function} has no line information. Build it with -g, or pass its debug file with "
     "{=SymbolizerOptions::binaries}."},
    {"source_unreadable", "{file} cannot be read. Say where the sources are with {=AnnotateOptions::source_map}."},
    {"source_changed", "{file} has changed since the dump was taken, so its lines may not be the ones that ran."},
    {"calls_not_decoded",
     "{module}: some calls cannot be decoded. That needs x86 or aarch64 code, and a symbol for the function."},
    {"no_code",
     "{module}: its instructions cannot be shown without its code. Pass the same build with "
     "{=SymbolizerOptions::binaries}."},

    // The rest.
    {"other", "{text}"},
    {"more_warnings", "further warnings are left out"},
});

}  // namespace jeheap::detail
