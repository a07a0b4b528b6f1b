# What pkg-config and CMake need to find the installed libraries.

pkgconfig = import('pkgconfig')
is_static = get_option('default_library') == 'static'

# Outside the loader's own directories, a program would not start without a run path.
system_prefix = get_option('prefix') == '/usr'
run_path = system_prefix or is_static ? [] : ['-Wl,-rpath,${libdir}']

# Written out, so that a user of the shared libraries needs no header of theirs.
pkgconfig.generate(
  name: 'jeheap',
  description: 'Dump, read and compare jemalloc heap profiles',
  libraries: ['-L${libdir}', '-ljeheap', run_path, is_static ? ['-lfmt', '-lz', '-pthread', '-ldl'] : []],
)
if have_symbolize
  pkgconfig.generate(
    name: 'jeheap-symbolize',
    description: 'Name the frames of jemalloc heap profiles',
    libraries: ['-L${libdir}', '-ljeheap-symbolize', is_static ? ['-ldw', '-lelf', '-lisal', '-lzstd', '-llzma', '-liberty'] : []],
    requires: 'jeheap',
  )
endif
jemalloc_dir = have_testing ? testing_jemalloc.get_variable(pkgconfig: 'libdir') : ''
if have_testing
  jemalloc_flags = jemalloc_dir.startswith('/usr/lib') ? [] : ['-L' + jemalloc_dir, '-Wl,-rpath,' + jemalloc_dir]
  pkgconfig.generate(
    name: 'jeheap-testing',
    description: 'Exact leak checks for unit tests',
    libraries: ['-L${libdir}', '-ljeheap-testing', jemalloc_flags, '-ljemalloc', '-lstdc++', '-lm', '-pthread', '-ldl'],
    requires: ['jeheap-symbolize', 'fmt'],
  )
endif

cmake_dir = get_option('libdir') / 'cmake/jeheap'
include_from_lib = []
foreach part : get_option('libdir').split('/')
  include_from_lib += '..'
endforeach
configure_file(
  input: 'jeheapConfig.cmake.in',
  output: 'jeheapConfig.cmake',
  configuration: {
    'SUFFIX': is_static ? 'a' : 'so',
    'INCLUDE_FROM_LIB': '/'.join(include_from_lib) / get_option('includedir'),
    'JEMALLOC_DIR': jemalloc_dir,
  },
  format: 'cmake@',
  install_dir: cmake_dir,
)
configure_file(
  input: 'jeheapConfigVersion.cmake.in',
  output: 'jeheapConfigVersion.cmake',
  configuration: {'VERSION': meson.project_version()},
  format: 'cmake@',
  install_dir: cmake_dir,
)
