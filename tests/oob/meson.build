oob_tests = executable(
  'oob_tests',
  'connection_test.cpp',
  'crowd_test.cpp',
  'departure_test.cpp',
  'encryption_test.cpp',
  'flow_test.cpp',
  'handshake_test.cpp',
  'matching_test.cpp',
  'messaging_test.cpp',
  'shared_memory_test.cpp',
  'workload_test.cpp',
  'workload_traffic.cpp',
  dependencies: test_dep,
)
test('oob', oob_tests, timeout: 180)

test('volume', executable('volume_tests', 'volume_test.cpp', dependencies: test_dep), timeout: 180)

# ThreadSanitizer goes with no other sanitizer. GCC 12's cannot start where addresses are as random
# as newer kernels make them, and a sandbox may forbid fixing them.
setarch = find_program('setarch')
race_check = []
if (get_option('b_sanitize') == 'none' and compiler.get_id() == 'gcc'
    and run_command(setarch, '--addr-no-randomize', 'true', check: false).returncode() == 0)
  race_check = ['-fsanitize=thread']
endif

# The ring's own sources again, so that ThreadSanitizer sees them.
ring_race = executable(
  'ring_race',
  'ring_race.cpp',
  '../../lib/core/buffer.cpp',
  '../../lib/oob/ring_copier.cpp',
  '../../lib/oob/ring_writer.cpp',
  include_directories: [public_headers, '../../lib'],
  cpp_args: race_check,
  link_args: race_check,
  dependencies: dependency('threads'),
)
if race_check.length() != 0
  test('ring', setarch, args: ['--addr-no-randomize', ring_race], timeout: 180)
else
  test('ring', ring_race, timeout: 180)
endif

neighbours = executable('neighbours', 'neighbours.cpp', include_directories: '..', dependencies: sideband_dep)
test(
  'neighbours',
  find_program('python3'),
  args: files('neighbours_test.py'),
  env: {
    'BUILD_DIR': meson.project_build_root(),
    'IS_SANITIZED': get_option('b_sanitize') == 'none' ? '' : '1',
    'PYTHONDONTWRITEBYTECODE': '1',
    'PYTHONPATH': meson.project_source_root() / 'tests/launch',
  },
  depends: [neighbours, sideband_command],
  timeout: 180,
)
