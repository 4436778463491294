core_tests = executable(
  'core_tests',
  'pack_test.cpp',
  'settings_test.cpp',
  'task_test.cpp',
  dependencies: test_dep,
  # The optimiser's tail calls would hide a stack that grows with each await.
  override_options: ['optimization=0'],
)
test('core', core_tests)
