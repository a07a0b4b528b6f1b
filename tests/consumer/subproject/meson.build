project('user', 'cpp', default_options: ['cpp_std=c++20'])

executable('service', 'service.cpp', dependencies: dependency('jeheap'))
