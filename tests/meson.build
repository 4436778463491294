catch_dep = dependency('catch2', include_type: 'system')

test_main = static_library(
  'test_main',
  'support/main.cpp',
  dependencies: catch_dep,
  override_options: ['optimization=0'],
)
test_support = static_library(
  'test_support',
  'support/cluster.cpp',
  'support/expect.cpp',
  dependencies: [sideband_dep, catch_dep],
)
test_dep = declare_dependency(
  link_with: [test_main, test_support],
  include_directories: '.',
  dependencies: [sideband_dep, catch_dep],
)

subdir('core')
subdir('io')
subdir('oob')
subdir('launch')
subdir('registry')
subdir('hosts')
subdir('cr')
subdir('cr/store')
subdir('cr/recovery')
