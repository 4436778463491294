test('io', executable('io_tests', 'loop_test.cpp', dependencies: test_dep))
