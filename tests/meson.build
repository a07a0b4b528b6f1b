catch2 = dependency('catch2', version: '<3', required: want_tests)
httplib = dependency('cpp-httplib', required: want_tests)
want_tests = want_tests.require(have_tool, error_message: 'the tests need the tool')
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
  'support/main.cpp',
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

foreach name, suite : {
  'analysis': 'offline',
  'cli': 'live',
  'dwarf': 'live',
  'finding': 'live',
  'layout': 'offline',
  'peers': 'live',
  'reading': 'offline',
  'statistics': 'offline',
}
  test(
    name,
    executable(
      name + '_test',
      name + '_test.cpp',
      link_with: [support, internals],
      dependencies: [catch2, httplib, jeheap_symbolize_dep, fmt, threads],
      build_by_default: false,
      kwargs: test_options,
    ),
    suite: suite,
    depends: [jeheap_tool, example_programs],
    timeout: 900,
  )
endforeach
