project(
  'jeheap',
  'cpp',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>=0.61.0',
  default_options: ['cpp_std=c++20', 'warning_level=3', 'optimization=2', 'debug=false'],
)

cpp = meson.get_compiler('cpp')
add_project_arguments(cpp.get_supported_arguments('-Wshadow', '-Wconversion', '-Wnon-virtual-dtor'), language: 'cpp')
# GCC 11 and 12 report overlaps and overruns inside std::string and fmt that are not there.
if cpp.get_id() == 'gcc' and cpp.version().version_compare('<13')
  add_project_arguments('-Wno-restrict', '-Wno-stringop-overflow', '-Wno-stringop-overread', language: 'cpp')
endif
# libstdc++ 12's stable_sort calls a function that it marks deprecated, and clang reports each use.
if cpp.get_id() == 'clang' and cpp.get_define('_GLIBCXX_RELEASE', prefix: '#include <version>') == '12'
  add_project_arguments('-Wno-deprecated-declarations', language: 'cpp')
endif

# As someone else's subproject, the tool is built only on request.
top_level = not meson.is_subproject()
want_tool = get_option('tool').disable_auto_if(not top_level)
want_symbolize = get_option('symbolize')
want_tests = get_option('tests')

public_headers = include_directories('include')
install_subdir('include/jeheap', install_dir: get_option('includedir'))

subdir('lib')
subdir('tools')
if top_level
  subdir('examples')
  subdir('tests')
  subdir('tools/bench')
endif

foreach part, missing : missing_for
  if missing.length() > 0
    warning('@0@ will not be built, for want of: @1@. docs/building.md names the packages.'.format(part, ', '.join(missing)))
  endif
endforeach
summary({'jeheap-symbolize': have_symbolize, 'jeheap-testing': have_testing, 'the tool': have_tool}, bool_yn: true)
