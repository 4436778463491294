soaker = executable(
  'soaker',
  'soaker.cpp',
  'soaker_jobs.cpp',
  'soaker_traffic.cpp',
  dependencies: sideband_dep,
)

soak_topics = ['soak', 'disk']
# A sanitizer needs descriptors and processes of its own, and dies without them.
if get_option('b_sanitize') == 'none'
  soak_topics += ['descriptors', 'processes']
endif

foreach topic : soak_topics
  test(
    topic == 'soak' ? topic : 'soak ' + topic,
    python,
    args: files(topic + '_test.py'),
    env: launch_environment + {'PYTHONPATH': meson.current_source_dir() / '../launch'},
    depends: [sideband_command, soaker],
    suite: 'soak',
    timeout: 300,
  )
endforeach
