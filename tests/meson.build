catch2 = dependency('catch2', version: '<3', required: want_tests)
if want_tests.require(have_symbolize, error_message: 'the tests need jeheap-symbolize').disabled() or not catch2.found()
  subdir_done()
endif

test_options = {
  'include_directories': [private_headers, include_directories('.')],
  'override_options': ['optimization=0'],
}
support = static_library(
  'support',
  'support/fixtures.cpp',
  'support/process.cpp',
  'support/simulation.cpp',
  cpp_args: [
    '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()),
    '-DBUILD_DIR="@0@"'.format(meson.project_build_root()),
    '-DREFERENCE_JEMALLOC="@0@"'.format(get_option('reference_jemalloc')),
  ],
  dependencies: [catch2, jeheap_dep.partial_dependency(includes: true), fmt],
  build_by_default: false,
  kwargs: test_options,
)

catch2_main = static_library('catch2_main', 'support/main.cpp', dependencies: catch2, build_by_default: false, kwargs: test_options)
fuzz_targets = files('fuzz/targets.cpp', '../lib/testing/pattern_text.cpp')
if cpp.get_id() == 'clang'
  executable('fuzzer', 'fuzz/main.cpp', fuzz_targets, dependencies: [parts_dep, zlib], link_args: '-fsanitize=fuzzer', build_by_default: false)
endif

fuzz_library = static_library('fuzz_targets', fuzz_targets, dependencies: [parts_dep, zlib], build_by_default: false, kwargs: test_options)

# Catch2's header takes longer to compile than most test files do, so they share a few programs, and each test picks
# its file by a tag. One that returns early, without saying that it is skipped, fails instead of passing.
catch2_flags = ['--warn', 'NoAssertions',  '--filenames-as-tags']
shared_program = test_options + {
  'override_options': ['optimization=0', 'unity_size=8'],
  'build_by_default': false,
}

# Offline tests need no jemalloc and start none of our programs, so they can run under a sanitizer or an emulator.
sanitized_programs = []
foreach directory, names : {
  'contract': ['layout', 'stored'],
  'offline': [
    'statistics', 'agreement', 'analysis', 'folders', 'foreign', 'fuzz', 'labels', 'log', 'namesakes', 'reading', 'recording',
    'retention', 'samples', 'verdict',
  ],
}
  sources = []
  foreach name : names
    sources += files(directory / name + '_test.cpp')
  endforeach
  program = executable(directory + '_tests', sources, link_with: [support, catch2_main, fuzz_library], dependencies: [catch2, parts_dep, zlib], kwargs: shared_program)
  sanitized_programs += program
  foreach name : names
    test(name, program, args: [catch2_flags, '[#@0@_test]'.format(name)], suite: name == 'statistics' ? ['offline', 'simulations'] : ['offline'], timeout: 1800)
  endforeach
endforeach

if meson.is_cross_build() and not have_tool
  subdir_done()
endif
httplib = dependency('cpp-httplib', required: want_tests)
want_tests = want_tests.require(have_tool and have_testing, error_message: 'the tests need the tool and jeheap-testing')
if want_tests.disabled() or not httplib.found()
  subdir_done()
endif

program_options = {'build_by_default': false, 'cpp_args': ['-g', '-fno-optimize-sibling-calls']}
test_programs = [
  # As Ray's are built: with symbols, but no debug information or build id.
  executable('ray_process', 'programs/ray_process.cpp', pie: true, link_args: '-Wl,--build-id=none', build_by_default: false),
  executable('guest_host', 'programs/guest_host.cpp', dependencies: [threads, dl], kwargs: program_options),
  executable('fussy_host', 'programs/fussy_host.cpp', dependencies: [threads, dl], kwargs: program_options),
  executable('read_target', 'programs/read_target.cpp', dependencies: threads, kwargs: program_options),
  executable('known_holders', 'programs/known_holders.cpp', dependencies: threads, kwargs: program_options),
  executable('growth', 'programs/growth.cpp', dependencies: [threads, dl], kwargs: program_options),
  executable('sharing', 'programs/sharing.cpp', dependencies: [jeheap_symbolize_dep, threads], kwargs: program_options),
  executable('labelled', 'programs/labelled.cpp', dependencies: [jeheap_dep, threads], kwargs: program_options),
  executable('starving', 'programs/starving.cpp', dependencies: [jeheap_dep, threads], kwargs: program_options),
  executable('together', 'programs/together.cpp', dependencies: jeheap_testing_dep, kwargs: program_options),
  shared_module('walk_oracle', 'programs/walk_oracle.cpp', walker_sources, include_directories: private_headers, dependencies: dl, kwargs: program_options),
  executable('service', 'programs/service.cpp', dependencies: [jeheap_symbolize_dep, threads], kwargs: program_options),
  executable(
    'service_static',
    'programs/service.cpp',
    dependencies: [jeheap_symbolize_dep, threads],
    link_args: '-l:libjemalloc_pic.a',
    kwargs: program_options,
  ),
]

# Users' suites, as they build them: unoptimised, optimised, and optimised with no debug information.
gmock = [dependency('gmock'), dependency('gtest_main')]
foreach name, flags : {'O0': ['-O0', '-g'], 'O2': ['-O2', '-g'], 'bare': ['-O2']}
  options = {'build_by_default': false, 'cpp_args': flags}
  test_programs += [
    executable('leaks_catch2_' + name, 'programs/leaks_catch2.cpp', link_with: catch2_main, dependencies: [catch2, jeheap_testing_dep], kwargs: options),
    executable('leaks_gtest_' + name, 'programs/leaks_gtest.cpp', dependencies: [gmock, jeheap_testing_dep], kwargs: options),
  ]
endforeach

lost_options = ['-g', '-fno-exceptions', '-Wno-use-after-free']
foreach level : ['0', '2']
  # The library's own standard is later than its users need.
  suite = static_library('leaks_lost_O' + level, 'programs/leaks_lost.cpp', dependencies: [gmock, jeheap_testing_dep.partial_dependency(includes: true)], cpp_args: cpp.get_supported_arguments(lost_options), override_options: ['cpp_std=c++17', 'optimization=' + level], build_by_default: false)
  options = {'objects': suite.extract_all_objects(recursive: false), 'build_by_default': false, 'link_language': 'cpp'}
  test_programs += executable('leaks_lost_O' + level, dependencies: [gmock, jeheap_testing_dep], kwargs: options)
endforeach
test_programs += executable('leaks_lost_static', link_with: testing_library, dependencies: [gmock, jeheap_symbolize_dep, fmt, threads], link_args: '-l:libjemalloc_pic.a', kwargs: options)
cpp.has_header('doctest/doctest.h', required: true)
foreach name, framework : {'doctest': declare_dependency(), 'boost': dependency('boost', modules: 'unit_test_framework')}
  test_programs += executable('leaks_' + name, 'programs/leaks_' + name + '.cpp', dependencies: [framework, jeheap_testing_dep], override_options: ['cpp_std=c++17', 'optimization=0'], kwargs: program_options)
endforeach
test_programs += executable('tracked_stacks', 'programs/tracked_stacks.cpp', include_directories: private_headers, dependencies: jeheap_testing_dep, kwargs: program_options)

# A prefixed jemalloc leaves malloc to ThreadSanitizer.
threads_test = executable(
  'threads_test',
  'live/threads_test.cpp',
  watcher_sources,
  link_with: [support, catch2_main],
  dependencies: [catch2, parts_dep],
  build_by_default: false,
  kwargs: test_options,
)
if get_option('reference_jemalloc') != ''
  prefixed = {'LD_PRELOAD': get_option('reference_jemalloc') + '-prefixed/lib/libjemalloc.so.2', 'JE_MALLOC_CONF': 'prof:true'}
  test('threads', threads_test, args: catch2_flags, suite: 'threads', env: prefixed, timeout: 900)
endif

# The longest go first. `readers` put real compilers' output, whole and damaged, through the ELF, DWARF and split-unit
# readers.
foreach group, paths : {
  'package': ['contract/package', 'contract/docs', 'contract/surface'],
  'readers': ['live/dwarf', 'live/finding'],
  'live': [
    'live/process',
    'live/jeprof',
    'live/peers',
    'live/capture',
    'live/leak_check',
    'live/run',
    'live/hosts',
    'live/inspect',
    'live/watch',
    'live/service',
    'live/runtimes',
    'live/sharing',
    'live/stack_walk',
    'live/page',
    'live/page_figures',
    'live/label',
    'live/last_dump',
    'live/limits',
    'live/timeline',
    'live/outputs',
    'live/cli',
  ],
}
  sources = []
  foreach path : paths
    sources += files(path + '_test.cpp')
  endforeach
  program = executable(
    group + '_tests',
    sources,
    link_with: [support, catch2_main, runtime, internals],
    dependencies: [catch2, httplib, jeheap_symbolize_dep, fmt, threads, dl],
    kwargs: shared_program,
  )
  sanitized_programs += group == 'readers' ? [program] : []
  if group == 'live'
    alias_target('live-tests', program, test_programs)
  endif
  foreach path : paths
    test(
      fs.name(path),
      program,
      args: [catch2_flags, '[#@0@_test]'.format(fs.name(path))],
      suite: group == 'readers' ? ['live', 'readers'] : ['live'],
      depends: [jeheap_tool, preload_library, testing_library, example_programs, test_programs],
      timeout: 900,
    )
  endforeach
endforeach
alias_target('sanitized-tests', sanitized_programs, jeheap_tool)
