if not have_tool
  subdir_done()
endif

jeheap_tool = executable(
  'jeheap',
  'cli/addr2line.cpp',
  'cli/archives.cpp',
  'cli/arguments.cpp',
  'cli/commands.cpp',
  'cli/doctor.cpp',
  'cli/fetch.cpp',
  'cli/inputs.cpp',
  'cli/inspect.cpp',
  'cli/main.cpp',
  'cli/output_guard.cpp',
  'cli/pattern.cpp',
  'cli/run.cpp',
  'cli/run_summary.cpp',
  'cli/terminal.cpp',
  'cli/units.cpp',
  'cli/watch.cpp',
  'cli/watch_screen.cpp',
  'jeprof/addresses.cpp',
  'jeprof/flags.cpp',
  'jeprof/open_session.cpp',
  'jeprof/outputs.cpp',
  'jeprof/prompt.cpp',
  'jeprof/routine_listing.cpp',
  'jeprof/selection.cpp',
  'jeprof/show.cpp',
  launch_sources,
  cpp_args: ['-DJEHEAP_VERSION="@0@"'.format(meson.project_version()), '-DJEHEAP_PRELOAD_DIR="../@0@"'.format(preload_dir)],
  dependencies: [parts_dep, tool_deps],
  install: true,
)
install_data('build-jemalloc', rename: 'jeheap-build-jemalloc', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
if get_option('jeprof_link')
  install_symlink('jeprof', pointing_to: 'jeheap', install_dir: get_option('bindir'))
endif

install_man('../docs/jeheap.1')
install_data('completion/jeheap.bash', rename: 'jeheap', install_dir: get_option('datadir') / 'bash-completion/completions')
zsh_dir = get_option('prefix') == '/usr' ? 'zsh/vendor-completions' : 'zsh/site-functions'
install_data('completion/jeheap.zsh', rename: '_jeheap', install_dir: get_option('datadir') / zsh_dir)
