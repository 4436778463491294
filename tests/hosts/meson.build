test(
  'hosts grammar',
  executable('hosts_test', 'hosts_test.cpp', dependencies: test_dep),
  suite: 'hosts',
)

hosts_scenario = executable(
  'scenario',
  'scenario_hosts.cpp',
  dependencies: sideband_dep,
  include_directories: '..',
)

foreach topic, suite : {
  'joining': 'hosts',
  'network': 'lab',
  'other_launchers': 'lab',
  'slurm': 'lab',
  'ssh': 'lab',
}
  test(
    'hosts ' + topic.replace('_', ' '),
    python,
    args: files(topic + '_test.py'),
    env: launch_environment + {'PYTHONPATH': meson.current_source_dir() / '../launch'},
    depends: [launch_programs, registry_scenario, hosts_scenario],
    suite: suite,
    timeout: 300,
  )
endforeach
