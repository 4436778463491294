test(
  'hosts grammar',
  executable('hosts_test', 'hosts_test.cpp', dependencies: test_dep),
  suite: 'hosts',
)
