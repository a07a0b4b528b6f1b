example_programs = []
jemalloc = dependency('jemalloc', required: false)
if jemalloc.found()
  # A function that ends in a tail call has no frame, so its memory would go to its caller.
  example_programs += executable('leaky_service', 'leaky_service.cpp', dependencies: jemalloc, cpp_args: ['-g', '-fno-optimize-sibling-calls'])
  example_programs += executable('growing_service', 'growing_service.cpp', dependencies: jemalloc, cpp_args: ['-g', '-fno-optimize-sibling-calls'])
endif

httplib = dependency('cpp-httplib', required: false)
if jemalloc.found() and httplib.found() and have_symbolize
  example_programs += executable(
    'http_service',
    'http_service.cpp',
    dependencies: [jeheap_symbolize_dep, httplib, threads],
    # Nothing here calls jemalloc by name, so the linker would drop it.
    link_args: ['-Wl,--push-state,--no-as-needed,-ljemalloc,--pop-state'],
    cpp_args: '-g',
  )
endif
