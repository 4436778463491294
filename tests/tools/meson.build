foreach topic : ['doctor', 'reference']
  test(
    'tools ' + topic,
    python,
    args: files(topic + '_test.py'),
    env: launch_environment + {'PYTHONPATH': meson.current_source_dir() / '../launch'},
    depends: sideband_command,
    suite: 'tools',
    timeout: 180,
  )
endforeach
