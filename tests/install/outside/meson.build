project('outside', 'cpp', default_options: ['cpp_std=c++20'])

executable('outside', 'outside.cpp', dependencies: dependency('sideband'))
