test(
  'cr store',
  executable('store_tests', 'sections_test.cpp', 'store_test.cpp', dependencies: test_dep),
  suite: 'cr',
  timeout: 120,
)
