if not have_tool
  subdir_done()
endif

jeheap_tool = executable(
  'jeheap',
  'cli/addr2line.cpp',
  'cli/arguments.cpp',
  'cli/commands.cpp',
  'cli/doctor.cpp',
  'cli/fetch.cpp',
  'cli/inputs.cpp',
  'cli/launch.cpp',
  'cli/main.cpp',
  'cli/pattern.cpp',
  'cli/program_setup.cpp',
  'cli/run.cpp',
  'cli/run_summary.cpp',
  'cli/runtimes.cpp',
  'cli/subprocess.cpp',
  'cli/terminal.cpp',
  'cli/units.cpp',
  'jeprof/flags.cpp',
  'jeprof/open_session.cpp',
  'jeprof/prompt.cpp',
  'jeprof/show.cpp',
  jeprof_sources,
  cpp_args: ['-DJEHEAP_VERSION="@0@"'.format(meson.project_version()), '-DJEHEAP_PRELOAD_DIR="../@0@"'.format(preload_dir)],
  include_directories: private_headers,
  link_with: internals,
  dependencies: [jeheap_symbolize_dep, tool_deps, fmt, threads, dl],
  install: true,
  # Relative, so that an installed prefix can be moved.
  install_rpath: '$ORIGIN/..' / get_option('libdir'),
)
install_data('build-jemalloc', rename: 'jeheap-build-jemalloc', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
if get_option('jeprof_link')
  install_symlink('jeprof', pointing_to: 'jeheap', install_dir: get_option('bindir'))
endif
