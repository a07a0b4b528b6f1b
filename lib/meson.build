pkgconfig = import('pkgconfig')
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

# Helpers with no state and no public name. Each library takes its own hidden copy of those that it uses.
internals = static_library(
  'jeheap-internals',
  'base/files.cpp',
  'base/jemalloc.cpp',
  'base/text.cpp',
  'model/builder.cpp',
  'model/data.cpp',
  'model/known_names.cpp',
  'model/measure.cpp',
  'model/short_name.cpp',
  'model/sites.cpp',
  dependencies: [fmt, dl],
  pic: true,
  kwargs: library_options,
)

core_sources = files(
  'analysis/call_paths.cpp',
  'analysis/changes.cpp',
  'analysis/diff.cpp',
  'analysis/filter.cpp',
  'analysis/merge.cpp',
  'analysis/rollup.cpp',
  'analysis/shape.cpp',
  'analysis/significance.cpp',
  'analysis/top.cpp',
  'analysis/trend.cpp',
  'analysis/union.cpp',
  'analysis/view.cpp',
  'base/error.cpp',
  'formats/completeness.cpp',
  'formats/dump_notes.cpp',
  'formats/folded_writer.cpp',
  'formats/gzip.cpp',
  'formats/heap_reader.cpp',
  'formats/heap_records.cpp',
  'formats/load.cpp',
  'formats/memory_map.cpp',
  'formats/pprof_extension.cpp',
  'formats/pprof_reader.cpp',
  'formats/pprof_writer.cpp',
  'formats/save.cpp',
  'formats/symbol_section.cpp',
  'formats/symbolized_writer.cpp',
  'formats/text_repair.cpp',
  'model/profile.cpp',
  'report/json_report.cpp',
  'report/table.cpp',
  'report/text_report.cpp',
  'report/wording.cpp',
)

core_library = library(
  'jeheap',
  core_sources,
  link_with: internals,
  dependencies: [fmt, zlib, threads, dl],
  version: meson.project_version(),
  install: true,
  kwargs: library_options,
)
jeheap_dep = declare_dependency(link_with: core_library, include_directories: public_headers)
meson.override_dependency('jeheap', jeheap_dep)
pkgconfig.generate(core_library, description: 'Dump, read and compare jemalloc heap profiles')

symbolize_deps = [
  dependency('libdw', required: want_symbolize),
  dependency('libelf', required: want_symbolize),
  dependency('libdeflate', required: want_symbolize),
  dependency('libzstd', required: want_symbolize),
  dependency('liblzma', required: want_symbolize),
  # Only its header: the library is loaded when DEBUGINFOD_URLS is set.
  dependency('libdebuginfod', required: want_symbolize).partial_dependency(compile_args: true),
  cpp.find_library('iberty', has_headers: 'libiberty/demangle.h', required: want_symbolize),
]
have_symbolize = true
foreach dep : symbolize_deps
  have_symbolize = have_symbolize and dep.found()
endforeach

if have_symbolize
  symbolize_sources = files(
    'symbolize/cache.cpp',
    'symbolize/call_check.cpp',
    'symbolize/debug_files.cpp',
    'symbolize/demangle.cpp',
    'symbolize/die_names.cpp',
    'symbolize/dwarf_image.cpp',
    'symbolize/dwarf_reader.cpp',
    'symbolize/elf_file.cpp',
    'symbolize/file_finder.cpp',
    'symbolize/fit.cpp',
    'symbolize/line_table.cpp',
    'symbolize/name_source.cpp',
    'symbolize/naming.cpp',
    'symbolize/probes.cpp',
    'symbolize/split_units.cpp',
    'symbolize/symbolizer.cpp',
    'symbolize/unit_walk.cpp',
    'symbolize/unpack.cpp',
  )
  symbolize_library = library(
    'jeheap-symbolize',
    symbolize_sources,
    link_with: [core_library, internals],
    dependencies: [symbolize_deps, fmt, threads, dl],
    link_args: '-Wl,--exclude-libs,ALL',
    version: meson.project_version(),
    install: true,
    install_rpath: '$ORIGIN',
    kwargs: library_options,
  )
  jeheap_symbolize_dep = declare_dependency(link_with: symbolize_library, dependencies: jeheap_dep)
  meson.override_dependency('jeheap-symbolize', jeheap_symbolize_dep)
  pkgconfig.generate(symbolize_library, description: 'Name the frames of jemalloc heap profiles', requires: core_library)
endif
