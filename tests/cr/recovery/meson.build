recovery_scenario = executable('scenario', 'scenario.cpp', dependencies: sideband_dep)

# The lab suite needs root.
foreach topic, suite : {'debugger': 'lab', 'images': 'lab', 'full_disk': 'lab', 'kills': 'cr', 'stored': 'cr'}
  test(
    'cr ' + topic.replace('_', ' '),
    python,
    args: files(topic + '_test.py'),
    env: launch_environment + {'PYTHONPATH': meson.current_source_dir() / '../../launch'},
    depends: [launch_programs, recovery_scenario],
    suite: suite,
    timeout: 300,
  )
endforeach
