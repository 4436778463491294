test(
  'install',
  python,
  args: files('install_test.py'),
  env: launch_environment + {'PYTHONPATH': meson.current_source_dir() / '../launch'},
  suite: 'install',
  is_parallel: false,
  timeout: 1800,
)
