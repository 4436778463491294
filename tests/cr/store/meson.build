test(
  'cr store',
  executable(
    'store_tests',
    'block_queue_test.cpp',
    'sections_test.cpp',
    'store_test.cpp',
    include_directories: '../../../lib',
    dependencies: test_dep,
  ),
  suite: 'cr',
  timeout: 120,
)
