test('oob', executable('oob_tests', 'smoke_test.cpp', dependencies: test_dep))
