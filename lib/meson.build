private_headers = include_directories('.')

fmt = dependency('fmt')
zlib = dependency('zlib')
threads = dependency('threads')
dl = cpp.find_library('dl', required: false)
foreach header : ['tsl/robin_map.h', 'nlohmann/json.hpp', 'protozero/pbf_reader.hpp']
  cpp.has_header(header, required: true)
endforeach

library_options = {
  'include_directories': [public_headers, private_headers],
  'gnu_symbol_visibility': 'inlineshidden',
}

# What the runtime needs of the other modules. The preload library takes these and the runtime, and nothing else.
runtime_helpers = files(
  'base/files.cpp',
  'base/perf_map_files.cpp',
  'base/text.cpp',
  'formats/dump_notes.cpp',
  'formats/memory_map.cpp',
  'model/measure.cpp',
  'model/warnings.cpp',
  'runtime/jemalloc.cpp',
  'runtime/setup_problems.cpp',
)
walker_sources = files('runtime/frame_rules.cpp', 'runtime/rule_cache.cpp', 'runtime/stack_walk.cpp')
runtime_sources = walker_sources + files(
  'runtime/backtrace_hook.cpp',
  'runtime/dump_folder.cpp',
  'runtime/dump_text.cpp',
  'runtime/dump_writer.cpp',
  'runtime/history.cpp',
  'runtime/label_reading.cpp',
  'runtime/memory_file.cpp',
  'runtime/memory_pressure.cpp',
  'runtime/module_history.cpp',
  'runtime/process_facts.cpp',
  'runtime/process_record.cpp',
  'runtime/run_messages.cpp',
  'runtime/shared_state.cpp',
  'runtime/signal_watch.cpp',
  'runtime/triggers.cpp',
)

# Helpers with no state and no public name. Each library takes its own hidden copy of those that it uses.
internals = static_library(
  'jeheap-internals',
  runtime_helpers,
  'analysis/call_graph.cpp',
  'analysis/call_paths.cpp',
  'analysis/label_selection.cpp',
  'analysis/rollup.cpp',
  'analysis/combined_stacks.cpp',
  'analysis/view.cpp',
  'formats/heap_records.cpp',
  'formats/stack_profile.cpp',
  'model/profile_builder.cpp',
  'model/data.cpp',
  'model/frames/known_names.cpp',
  'model/labels.cpp',
  'model/modules.cpp',
  'model/sampling.cpp',
  'model/frames/script_names.cpp',
  'model/frames/short_name.cpp',
  'model/frames/sites.cpp',
  'report/callgrind.cpp',
  'report/page_json.cpp',
  'report/quoting.cpp',
  'report/table.cpp',
  'report/phrases.cpp',
  dependencies: [fmt, dl],
  pic: true,
  kwargs: library_options,
)

# The core library and jeheap-testing each have a copy of this. runtime/shared_state.hpp says how they act as one.
runtime = static_library('jeheap-runtime', runtime_sources, dependencies: [fmt, threads, dl], pic: true, kwargs: library_options)

# The part of lib/process that needs no libelf. The core library reads its own ages with it.
heap_readers = static_library(
  'jeheap-heap-readers',
  'process/code_references.cpp',
  'process/controls.cpp',
  'process/extents.cpp',
  'process/pause.cpp',
  'process/processor.cpp',
  'process/profiler_tables.cpp',
  'process/running_target.cpp',
  'process/sample_ages.cpp',
  'process/target.cpp',
  'process/target_heap.cpp',
  'process/target_module.cpp',
  'process/thread_caches.cpp',
  dependencies: [fmt, threads],
  pic: true,
  kwargs: library_options,
)

fs = import('fs')
page_scripts = []
foreach name : [
  'data', 'state', 'parts', 'words', 'interval', 'samples', 'sums', 'selection', 'menus', 'summary', 'holders', 'memory',
  'chart', 'timeline', 'flame', 'table', 'details', 'main',
]
  page_scripts += 'R"asset(' + fs.read('report/page' / name + '.js') + ')asset"'
endforeach
configure_file(
  input: 'report/page_assets.hpp.in',
  output: 'page_assets.hpp',
  configuration: {
    'MARKUP': fs.read('report/page/page.html'),
    'STYLE': fs.read('report/page/page.css'),
    'SCRIPTS': ', '.join(page_scripts),
  },
)

core_sources = files(
  'analysis/changes.cpp',
  'analysis/curve.cpp',
  'analysis/diff.cpp',
  'analysis/filter.cpp',
  'analysis/flame_tree.cpp',
  'analysis/label_choices.cpp',
  'analysis/latest.cpp',
  'analysis/lifespans.cpp',
  'analysis/lifetimes.cpp',
  'analysis/memory_trend.cpp',
  'analysis/merge.cpp',
  'analysis/row_ages.cpp',
  'analysis/rss_breakdown.cpp',
  'analysis/sample_history.cpp',
  'analysis/series.cpp',
  'analysis/series_parts.cpp',
  'analysis/service_checks.cpp',
  'analysis/site_trends.cpp',
  'analysis/steps.cpp',
  'analysis/trend_verdict.cpp',
  'analysis/significance.cpp',
  'analysis/top.cpp',
  'analysis/trend.cpp',
  'analysis/change_verdicts.cpp',
  'api/analysis.cpp',
  'api/c_profiles.cpp',
  'api/c_service.cpp',
  'api/files.cpp',
  'api/profile.cpp',
  'api/report.cpp',
  'api/samples.cpp',
  'base/error.cpp',
  'capture/callback_thread.cpp',
  'capture/label_table.cpp',
  'capture/labels.cpp',
  'capture/last_dump.cpp',
  'capture/monitor.cpp',
  'capture/snapshot.cpp',
  'capture/status.cpp',
  'formats/completeness.cpp',
  'formats/dropped_frames.cpp',
  'formats/folded_reader.cpp',
  'formats/folded_writer.cpp',
  'formats/folders.cpp',
  'formats/gzip.cpp',
  'formats/heap_reader.cpp',
  'formats/json_stream.cpp',
  'formats/load.cpp',
  'formats/load_each.cpp',
  'formats/load_log.cpp',
  'formats/log_reader.cpp',
  'formats/pprof_extension.cpp',
  'formats/pprof_reader.cpp',
  'formats/pprof_writer.cpp',
  'formats/save.cpp',
  'formats/symbol_section.cpp',
  'formats/symbolized_writer.cpp',
  'formats/text_pieces.cpp',
  'formats/text_repair.cpp',
  'http/handler.cpp',
  'http/metrics.cpp',
  'http/scraped_profile.cpp',
  'http/symbol_page.cpp',
  'inputs/inputs.cpp',
  'inputs/selected_dumps.cpp',
  'model/log_data.cpp',
  'report/flame_graph.cpp',
  'report/graphs.cpp',
  'report/json_report.cpp',
  'report/lifetime_report.cpp',
  'report/page.cpp',
  'report/page_data.cpp',
  'report/page_processes.cpp',
  'report/page_samples.cpp',
  'report/page_timeline.cpp',
  'report/page_views.cpp',
  'report/text_report.cpp',
  'report/trace.cpp',
  'report/trace_writers.cpp',
  'report/trend_text.cpp',
  'report/verdict_text.cpp',
)

# The tool and the tests link these parts directly, so that the installed libraries export only what is public.
core_deps = [fmt, zlib, threads, dl, dependency('iconv')]
core_parts = static_library('jeheap-parts', core_sources, link_with: [heap_readers, runtime, internals], dependencies: core_deps, pic: true, kwargs: library_options)

# A feature release may add to an options struct, and so needs a new soname.
version_parts = meson.project_version().split('.')
installed_options = {
  'version': meson.project_version(),
  'soversion': '@0@.@1@'.format(version_parts[0], version_parts[1]),
  'link_depends': 'exports.map',
  'install': true,
}
only_public = '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'

core_library = library(
  'jeheap',
  objects: core_parts.extract_all_objects(recursive: false),
  link_with: [heap_readers, runtime, internals],
  dependencies: core_deps,
  link_args: [only_public, '-Wl,-z,nodelete'],  # jemalloc may hold a pointer to its backtrace hook
  link_language: 'cpp',
  kwargs: installed_options,
)
jeheap_dep = declare_dependency(link_with: core_library, include_directories: public_headers)
meson.override_dependency('jeheap', jeheap_dep)

# For each part that is wanted, what it needs and cannot have.
missing_for = {}

# The last two are wanted only for their headers, and are loaded when they are needed.
symbolize_deps = []
missing = []
foreach name, version : {'libdw': ['>=0.186'], 'libelf': [], 'libisal': [], 'libzstd': [], 'liblzma': [], 'capstone': [], 'libdebuginfod': []}
  dep = dependency(name, version: version, required: want_symbolize)
  missing += dep.found() ? [] : [' '.join([name] + version)]
  symbolize_deps += dep.found() and name in ['capstone', 'libdebuginfod'] ? dep.partial_dependency(compile_args: true) : dep
endforeach
iberty = cpp.find_library('iberty', required: want_symbolize)
demangle_header = cpp.has_header('libiberty/demangle.h') ? 'libiberty/demangle.h' : 'demangle.h'
missing += cpp.has_header(demangle_header, required: want_symbolize) and iberty.found() ? [] : ['libiberty']
symbolize_deps += iberty
have_symbolize = missing.length() == 0
missing_for += want_symbolize.disabled() ? {} : {'jeheap-symbolize': missing}
without_symbolize = have_symbolize ? [] : ['jeheap-symbolize']

if have_symbolize
  symbolize_sources = files(
    'annotate/annotate.cpp',
    'annotate/decoder.cpp',
    'annotate/listing_output.cpp',
    'annotate/routines.cpp',
    'api/symbolize.cpp',
    'launch/doctor.cpp',
    'launch/program_traits.cpp',
    'symbolize/cache.cpp',
    'symbolize/match/call_check.cpp',
    'symbolize/elf/debug_files.cpp',
    'symbolize/demangle.cpp',
    'symbolize/dwarf/die_names.cpp',
    'symbolize/dwarf/dwarf_image.cpp',
    'symbolize/dwarf/dwarf_reader.cpp',
    'symbolize/dwarf/function_names.cpp',
    'symbolize/elf/elf_file.cpp',
    'symbolize/match/file_finder.cpp',
    'symbolize/match/build_check.cpp',
    'symbolize/dwarf/line_table.cpp',
    'symbolize/name_source.cpp',
    'symbolize/naming.cpp',
    'symbolize/perf_map.cpp',
    'symbolize/match/return_addresses.cpp',
    'symbolize/dwarf/split_units.cpp',
    'symbolize/namer.cpp',
    'symbolize/dwarf/unit_walk.cpp',
    'symbolize/dwarf/variable_members.cpp',
    'symbolize/dwarf/unit_list.cpp',
    'symbolize/elf/paged_section.cpp',
    'symbolize/elf/unpack.cpp',
  )
  symbolize_deps += [fmt, threads, dl]
  symbolize_parts = static_library('jeheap-symbolize-parts', symbolize_sources, dependencies: symbolize_deps, pic: true, kwargs: library_options)
  process_parts = static_library(
    'jeheap-process-parts',
    'api/process.cpp',
    'inspect/census.cpp',
    'inspect/heap_scan.cpp',
    'inspect/holder_names.cpp',
    'inspect/inspection.cpp',
    'inspect/inspection_json.cpp',
    'inspect/inspection_page.cpp',
    'inspect/inspection_text.cpp',
    'inspect/object_types.cpp',
    'inspect/root_scan.cpp',
    'inspect/sampled_sites.cpp',
    'inspect/stack_frames.cpp',
    'process/core_target.cpp',
    'process/heap_reading.cpp',
    'process/live_settings.cpp',
    'process/opened_process.cpp',
    'process/process_dump.cpp',
    'retention/object_graph.cpp',
    'retention/object_index.cpp',
    'retention/ownership.cpp',
    dependencies: symbolize_deps,
    pic: true,
    kwargs: library_options,
  )
  parts_dep = declare_dependency(
    link_with: [symbolize_parts, process_parts, core_parts, heap_readers, runtime, internals],
    include_directories: [public_headers, private_headers],
    dependencies: [fmt, threads, dl],
  )
  symbolize_library = library(
    'jeheap-symbolize',
    objects: [symbolize_parts.extract_all_objects(recursive: false), process_parts.extract_all_objects(recursive: false)],
    link_with: [core_library, heap_readers, runtime, internals],
    dependencies: symbolize_deps,
    link_args: [only_public, '-Wl,--exclude-libs,ALL'],  # it never owns the runtime's shared state
    link_language: 'cpp',
    install_rpath: '$ORIGIN',
    kwargs: installed_options,
  )
  jeheap_symbolize_dep = declare_dependency(link_with: symbolize_library, dependencies: jeheap_dep)
  meson.override_dependency('jeheap-symbolize', jeheap_symbolize_dep)
endif

want_testing = get_option('testing').require(have_symbolize, error_message: 'leak checks need the symbolize library')
testing_jemalloc = dependency('jemalloc', version: '>=5.3', required: want_testing)
have_testing = testing_jemalloc.found()
missing = have_testing or not have_symbolize ? without_symbolize : ['jemalloc >=5.3']
missing_for += get_option('testing').disabled() ? {} : {'jeheap-testing, for leak checks,': missing}
if have_testing
  # These define functions that the compiler declares for the other files, and so are not compiled with them.
  interposed_functions = static_library(
    'jeheap-interposed',
    'testing/interposed/allocator.cpp',
    'testing/interposed/initialisers.cpp',
    cpp_args: '-fno-builtin',
    override_options: ['optimization=2'],  # or their helpers would be frames in jemalloc's stacks
    pic: true,
    kwargs: library_options,
  )
  # Always static: only in the program itself do its malloc and its options for jemalloc win, whatever the link line.
  testing_library = static_library(
    'jeheap-testing',
    'testing/each_test.cpp',
    'testing/false_alarms.cpp',
    'testing/findings.cpp',
    'testing/interposed/allocator_hooks.cpp',
    'testing/interposed/start.cpp',
    'testing/leak_check.cpp',
    'testing/leak_report.cpp',
    'testing/leak_text.cpp',
    'testing/library_calls.cpp',
    'testing/named_stacks.cpp',
    'testing/pattern_text.cpp',
    'testing/patterns.cpp',
    'testing/scope.cpp',
    'testing/search/caller.cpp',
    'testing/search/marking.cpp',
    'testing/search/other_threads.cpp',
    'testing/search/own_memory.cpp',
    'testing/search/roots.cpp',
    'testing/search/search.cpp',
    'testing/search/stopped_thread.cpp',
    'testing/test_settings.cpp',
    'testing/tracking/allocation_trace.cpp',
    'testing/tracking/current_stack.cpp',
    'testing/tracking/object_table.cpp',
    'testing/tracking/stack_table.cpp',
    'testing/tracking/stale_pages.cpp',
    'testing/tracking/table_memory.cpp',
    'testing/tracking/tracker.cpp',
    link_with: [interposed_functions, heap_readers, runtime, internals],
    # A wide load of words that were just stored one by one stalls, and the walk of a stack is full of those.
    cpp_args: '-fno-tree-vectorize',
    dependencies: fmt,
    pic: true,
    install: true,
    kwargs: library_options,
  )
  # Not jemalloc's own flags: those of a libunwind build would put libunwind on the user's link line.
  jemalloc_library = cpp.find_library('jemalloc', dirs: testing_jemalloc.get_variable(pkgconfig: 'libdir'))
  jeheap_testing_dep = declare_dependency(
    link_with: testing_library,
    dependencies: [jeheap_symbolize_dep, jemalloc_library, fmt, threads, dl],
  )
  meson.override_dependency('jeheap-testing', jeheap_testing_dep)
endif

# The last two are wanted only for their headers, and are loaded when an input is an archive or a URL.
tool_deps = []
missing = without_symbolize
foreach name : ['CLI11', 'libedit', 'ncursesw', 'libpcre2-8', 'libarchive', 'libcurl']
  dep = dependency(name, required: want_tool.require(have_symbolize, error_message: 'the tool needs the symbolize library'))
  missing += dep.found() or not have_symbolize ? [] : [name]
  tool_deps += dep.found() and name in ['libarchive', 'libcurl'] ? dep.partial_dependency(compile_args: true) : dep
endforeach
have_tool = missing.length() == 0
missing_for += want_tool.disabled() ? {} : {'the tool': missing}
# lib/watch and the rest of lib/launch have no public interface yet, so only the tool is built with them.
launch_sources = files(
  'launch/collector.cpp',
  'launch/collector_process.cpp',
  'launch/descendants.cpp',
  'launch/dump_store.cpp',
  'launch/guest_reports.cpp',
  'launch/launch.cpp',
  'launch/perf_map_copy.cpp',
  'launch/profiling_variables.cpp',
  'launch/program_setup.cpp',
  'launch/run_dumps.cpp',
  'launch/script_runtimes.cpp',
  'launch/subprocess.cpp',
  'watch/dump_feed.cpp',
  'watch/watch_view.cpp',
  'watch/watched_service.cpp',
)
if have_tool
  subdir('preload')
endif

subdir('packaging')
