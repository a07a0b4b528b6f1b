example_programs = []
jemalloc = dependency('jemalloc', required: false)
if jemalloc.found()
  # A function that ends in a tail call has no frame, so its memory would go to its caller.
  example_programs += executable('leaky_service', 'leaky_service.cpp', dependencies: jemalloc, cpp_args: ['-g', '-fno-optimize-sibling-calls'])
endif
