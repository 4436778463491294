registry_tests = executable(
  'registry_tests',
  'board_test.cpp',
  'gates_test.cpp',
  'store_model_test.cpp',
  'store_service_test.cpp',
  'store_test.cpp',
  'table_test.cpp',
  include_directories: '../../lib',
  dependencies: test_dep,
)
test('registry', registry_tests, suite: 'registry', timeout: 180)

registry_scenario = executable(
  'scenario',
  'scenario_exchange.cpp',
  'scenario_store.cpp',
  dependencies: sideband_dep,
  include_directories: '..',
)

foreach topic : ['registry_jobs', 'registry_command', 'registry_hosts']
  test(
    topic.replace('_', ' '),
    python,
    args: files(topic + '_test.py'),
    env: launch_environment + {'PYTHONPATH': meson.current_source_dir() / '../launch'},
    depends: [launch_programs, registry_scenario],
    suite: 'registry',
    timeout: 180,
  )
endforeach
