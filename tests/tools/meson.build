foreach topic : ['doctor', 'manual', 'reference']
  test(
    'tools ' + topic,
    python,
    args: files(topic + '_test.py'),
    env: launch_environment + {
      'HAS_PMIX': pmix_dep.found() ? '1' : '',
      'PYTHONPATH': meson.current_source_dir() / '../launch',
    },
    depends: [sideband_command, embedding_programs],
    suite: 'tools',
    timeout: 180,
  )
endforeach
