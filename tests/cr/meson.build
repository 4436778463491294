test(
  'cr parking',
  executable('parking_test', 'parking_test.cpp', include_directories: '../../lib', dependencies: test_dep),
  suite: 'cr',
)

cr_scenario = executable(
  'scenario',
  'scenario_launcher.cpp',
  'scenario_parking.cpp',
  'scenario_state.cpp',
  'scenario_streams.cpp',
  'scenario_traffic.cpp',
  dependencies: sideband_dep,
)

foreach topic : ['command', 'program', 'retries', 'traffic']
  test(
    'cr ' + topic,
    python,
    args: files(topic + '_test.py'),
    env: launch_environment + {'PYTHONPATH': meson.current_source_dir() / '../launch'},
    depends: [sideband_command, cr_scenario],
    suite: 'cr',
    timeout: 180,
  )
endforeach
