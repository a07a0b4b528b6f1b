# What `jeheap run` puts into a program. It takes its own copy of the runtime, and needs neither fmt nor zlib.

preload_sources = files('host_events.cpp', 'interposed.cpp', 'log_file.cpp', 'perf_map_copy.cpp', 'python_exit.cpp', 'watcher.cpp') + runtime_sources + runtime_helpers + files('../base/error.cpp')
preload_args = ['-DFMT_HEADER_ONLY', '-ffunction-sections']
preload_dir = get_option('libdir') / 'jeheap'
preload_library = shared_library(
  'jeheap-preload',
  preload_sources,
  cpp_args: preload_args,
  link_args: ['-Wl,--gc-sections,-z,now', '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
  link_depends: 'exports.map',
  dependencies: [fmt.partial_dependency(compile_args: true), threads, dl],
  override_options: ['unity=on', 'unity_size=100', 'b_sanitize=none'],
  install: true,
  install_dir: preload_dir,
  kwargs: library_options,
)
