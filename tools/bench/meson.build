bench_options = {'build_by_default': false, 'cpp_args': '-g'}
bench_jemalloc = dependency('jemalloc', required: false)
if bench_jemalloc.found() and have_testing
  alias_target(
    'bench-programs',
    executable('known_heap', 'known_heap.cpp', dependencies: bench_jemalloc, kwargs: bench_options),
    executable('known_heap_rebuilt', 'known_heap.cpp', dependencies: bench_jemalloc, cpp_args: ['-g', '-DREBUILT'], build_by_default: false),
    executable('bench_target', '../../tests/programs/read_target.cpp', dependencies: threads, cpp_args: ['-g', '-fno-optimize-sibling-calls'], build_by_default: false),
    executable('bench_holders', '../../tests/programs/known_holders.cpp', dependencies: threads, kwargs: bench_options),
    executable('capture_cost', 'capture_cost.cpp', dependencies: [jeheap_dep, bench_jemalloc], kwargs: bench_options),
    executable('shapes', 'shapes.cpp', include_directories: '../../tests', dependencies: parts_dep, build_by_default: false),
    executable('leak_cost', 'leak_cost.cpp', dependencies: jeheap_testing_dep, cpp_args: '-DWITH_JEHEAP', build_by_default: false),
  )
endif
