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

# These run only when asked for. The lab suite makes hosts out of namespaces, which needs root, and
# the install suite builds the library twice more.
add_test_setup('plain', exclude_suites: ['install', 'lab'], is_default: true)
add_test_setup('all')

subdir('core')
subdir('io')
subdir('oob')
subdir('launch')
subdir('registry')
subdir('hosts')
subdir('cr')
subdir('cr/store')
subdir('cr/recovery')
subdir('simulation')
subdir('pmi')
subdir('embedding')
subdir('tools')
subdir('fuzz')
subdir('soak')
subdir('install')
