# What `jeheap run` puts into a program. It takes its own copy of the runtime and of the C++ library, since the program
# may come with an older one, and needs neither fmt nor zlib.

watcher_sources = files('collector_link.cpp', 'heaps.cpp', 'jvm_frames.cpp', 'watcher.cpp')
preload_sources = files(
  'hidden_functions.cpp',
  'host_events.cpp',
  'interposed.cpp',
  'program_starts.cpp',
  'python_host.cpp',
  'system_call_filter.cpp',
  '../base/error.cpp',
)
preload_options = library_options + {
  'cpp_args': ['-DFMT_HEADER_ONLY', '-ffunction-sections', '-fno-sanitize=all'],
  'dependencies': [fmt.partial_dependency(compile_args: true), threads, dl],
  'override_options': ['unity=on', 'unity_size=100', 'b_sanitize=none', 'optimization=2'],
}
# These are linked last. The linker's --wrap reaches only calls from other object files, and start.cpp says why it must be.
preload_ends = static_library('jeheap-preload-ends', 'frees.cpp', 'start.cpp', pic: true, kwargs: preload_options)
preload_dir = get_option('libdir') / 'jeheap'
preload_library = shared_library(
  'jeheap-preload',
  preload_sources + watcher_sources + runtime_sources + runtime_helpers,
  link_args: [
    '-Wl,-l:libstdc++.a,--whole-archive,@0@,--no-whole-archive'.format(preload_ends.full_path()),
    '-static-libstdc++',
    '-static-libgcc',
    '-fno-sanitize=all',
    '-Wl,--gc-sections,-z,now',
    '-Wl,--wrap=_ZdlPv,--wrap=_ZdaPv,--wrap=_ZdlPvm,--wrap=_ZdaPvm',
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  ],
  link_depends: ['exports.map', preload_ends],
  install: true,
  install_dir: preload_dir,
  kwargs: preload_options,
)
