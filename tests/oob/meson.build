oob_tests = executable(
  'oob_tests',
  'connection_test.cpp',
  'departure_test.cpp',
  'flow_test.cpp',
  'handshake_test.cpp',
  'matching_test.cpp',
  'messaging_test.cpp',
  'workload_test.cpp',
  'workload_traffic.cpp',
  dependencies: test_dep,
)
test('oob', oob_tests, timeout: 180)

test('volume', executable('volume_tests', 'volume_test.cpp', dependencies: test_dep), timeout: 180)
