project('consumer', 'cpp', default_options: ['cpp_std=c++20'])

executable('service', 'service.cpp', dependencies: dependency('jeheap'))
executable('offline', 'offline.cpp', dependencies: dependency('jeheap-symbolize'))
executable('leaks', 'leaks.cpp', dependencies: dependency('jeheap-testing'))
