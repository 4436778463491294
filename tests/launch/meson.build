test(
  'launch head',
  executable(
    'head_tests',
    'ledger_test.cpp',
    'router_test.cpp',
    include_directories: '../../lib',
    dependencies: test_dep,
  ),
  suite: 'launch',
)

test(
  'launch tree',
  executable('tree_test', 'tree_test.cpp', dependencies: [simulated_world_dep, test_dep]),
  suite: 'launch',
  timeout: 180,
)

simulated_hosts = executable(
  'simulated_hosts',
  '../../bench/simulated_hosts.cpp',
  dependencies: simulated_world_dep,
)
test('launch simulated hosts', simulated_hosts, args: ['100'], suite: 'launch', timeout: 180)

scenario = executable(
  'scenario',
  'scenario_launcher.cpp',
  'scenario_rank.cpp',
  'scenario_rpc.cpp',
  'scenario_streams.cpp',
  dependencies: sideband_dep,
)

python = find_program('python3')
launch_environment = {
  'BUILD_DIR': meson.project_build_root(),
  'HAS_HWLOC': hwloc_dep.found() ? '1' : '',
  'PYTHONDONTWRITEBYTECODE': '1',
}
launch_programs = [scenario, sideband_command]
foreach name, example : examples
  launch_programs += example
endforeach

foreach topic : [
  'across_hosts',
  'api',
  'command_line',
  'examples',
  'failure',
  'hosts',
  'input',
  'lost_hosts',
  'messaging',
  'orphans',
  'output',
  'terminal',
  'tools',
]
  test(
    'launch ' + topic,
    python,
    args: files(topic + '_test.py'),
    env: launch_environment,
    depends: launch_programs,
    suite: 'launch',
    timeout: 180,
  )
endforeach
