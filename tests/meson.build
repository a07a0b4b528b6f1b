catch2 = dependency('catch2', version: '<3', required: want_tests)
httplib = dependency('cpp-httplib', required: want_tests)
want_tests = want_tests.require(have_tool and have_testing, error_message: 'the tests need the tool and jeheap-testing')
if want_tests.disabled() or not catch2.found() or not httplib.found()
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
  dependencies: [catch2, jeheap_dep, fmt],
  build_by_default: false,
  kwargs: test_options,
)

program_options = {'build_by_default': false, 'cpp_args': ['-g', '-fno-optimize-sibling-calls']}
test_programs = [
  executable('guest_host', 'programs/guest_host.cpp', dependencies: [threads, dl], kwargs: program_options),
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
catch2_main = static_library('catch2_main', 'support/main.cpp', dependencies: catch2, build_by_default: false, kwargs: test_options)
gmock = [dependency('gmock'), dependency('gtest_main')]
foreach name, flags : {'O0': ['-O0', '-g'], 'O2': ['-O2', '-g'], 'bare': ['-O2']}
  options = {'build_by_default': false, 'cpp_args': flags}
  test_programs += [
    executable('leaks_catch2_' + name, 'programs/leaks_catch2.cpp', link_with: catch2_main, dependencies: [catch2, jeheap_testing_dep], kwargs: options),
    executable('leaks_gtest_' + name, 'programs/leaks_gtest.cpp', dependencies: [gmock, jeheap_testing_dep], kwargs: options),
  ]
endforeach

foreach name, suite : {
  'analysis': 'offline',
  'capture': 'live',
  'cli': 'live',
  'docs': 'live',
  'dwarf': 'live',
  'finding': 'live',
  'layout': 'offline',
  'leak_check': 'live',
  'package': 'live',
  'jeprof': 'live',
  'outputs': 'live',
  'page': 'live',
  'peers': 'live',
  'reading': 'offline',
  'run': 'live',
  'runtimes': 'live',
  'timeline': 'live',
  'log': 'offline',
  'statistics': 'offline',
}
  test(
    name,
    executable(
      name + '_test',
      name + '_test.cpp',
      link_with: [support, catch2_main, internals],
      dependencies: [catch2, httplib, jeheap_symbolize_dep, fmt, threads],
      build_by_default: false,
      kwargs: test_options,
    ),
    suite: suite,
    depends: [jeheap_tool, preload_library, example_programs, test_programs],
    timeout: 900,
  )
endforeach
